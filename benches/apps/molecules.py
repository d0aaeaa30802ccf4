"""A few steps of a small box of water in OpenMM, checked against its reference platform."""

import openmm as mm
from openmm import app, unit

field = app.ForceField("tip3p.xml")
box = app.Modeller(app.Topology(), [])
box.addSolvent(field, boxSize=mm.Vec3(1.9, 1.9, 1.9) * unit.nanometer)
system = field.createSystem(box.topology, nonbondedMethod=app.PME, nonbondedCutoff=0.9)

energies = []
for name in ["Reference", "OpenCL"]:
    integrator = mm.LangevinMiddleIntegrator(300, 1, 0.002)
    context = mm.Context(system, integrator, mm.Platform.getPlatformByName(name))
    context.setPositions(box.positions)
    energy = context.getState(getEnergy=True).getPotentialEnergy()
    energies.append(energy.value_in_unit(unit.kilojoule_per_mole))
assert abs(energies[0] - energies[1]) < 1e-3 * abs(energies[0]), energies

integrator.step(5)
context.getState(getPositions=True)
print(system.getNumParticles(), "atoms")
