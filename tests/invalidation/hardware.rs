//! The keys of drivers whose hardware is not here. Rusticl poses as each, among stand-ins for its
//! libraries and files, so these check what is signed and not what the real driver does.

use std::fs;
use std::process::Command;

use crate::compiler::rusticl_library;
use crate::support::{Finish, Lab, Runtime, probe};

const INTEL: &str = "Intel(R) OpenCL Graphics";

struct Posing {
    lab: Lab,
    platform: &'static str,
}

impl Posing {
    fn new(platform: &'static str) -> Self {
        let lab = Lab::new(Runtime::Rusticl);
        lab.write("k.cl", probe("1"));
        Self { lab, platform }
    }

    fn pose(&self, mut command: Command) -> Command {
        let layer = (self.lab).compile_c("fake_driver/posing.c", &["-shared", "-fPIC"]);
        command
            .env("OPENCL_LAYERS", layer)
            .env("POSE_PLATFORM", self.platform)
            .env("LD_LIBRARY_PATH", self.lab.path("lib"));
        command
    }

    fn app(&self) -> Command {
        self.pose(self.lab.app("k.cl"))
    }

    /// Makes a build of a library that links `needed`.
    fn library(&self, name: &str, build: u32, needed: &[&str]) {
        let source = self
            .lab
            .write("lib/build.c", format!("int build = {build};"));
        let mut cc = Command::new("cc");
        cc.current_dir(self.lab.path("lib")).arg(source);
        cc.args([
            "-shared",
            "-nostdlib",
            "-Wl,--build-id,--no-as-needed",
            "-o",
            name,
        ]);
        cc.args(needed).run();
    }

    /// What `devices` says is unknown of the compiler.
    fn doubt(&self, variables: &[(&str, &str)]) -> String {
        let mut devices = self.pose(self.lab.clstash("devices --json"));
        devices.envs(variables.iter().copied());
        devices.run().text("unidentified")
    }
}

#[track_caller]
fn misses(app: &mut Command, reason: &str) {
    app.run().is("miss").because(reason).gives(1);
}

#[track_caller]
fn hits(app: &mut Command) {
    app.run().is("hit").gives(1);
}

#[test]
fn intel_gpus_of_one_name_are_told_apart() {
    let intel = Posing::new(INTEL);
    let on = |version: &str, id: &str| {
        let mut app = intel.app();
        app.env("POSE_DEVICE", "Intel(R) Iris(R) Xe Graphics")
            .env("POSE_EXTENSIONS", "cl_intel_device_attribute_query")
            .envs([("POSE_0x4250", version), ("POSE_0x4251", id)]);
        app
    };
    misses(&mut on("0x3000000", "0x9a49"), "");
    misses(&mut on("0x300c000", "0x9a49"), "0x300c000");
    misses(&mut on("0x3000000", "0x46a6"), "0x46a6");
    hits(&mut on("0x3000000", "0x9a49"));
}

#[test]
fn nvidias_architecture_is_signed_only_where_a_name_has_several() {
    let nvidia = Posing::new("Acme");
    for (name, [first, second], outcome) in [
        ("GeForce GTX 860M", ["3", "5"], "miss"),
        ("NVIDIA Graphics Device", ["9", "10"], "miss"),
        ("NVIDIA H200", ["9", "10"], "hit"),
    ] {
        let mut app = nvidia.app();
        app.env("POSE_DEVICE", name)
            .env("POSE_EXTENSIONS", "cl_nv_device_attribute_query")
            .env("POSE_0x4001", "0");
        misses(app.env("POSE_0x4000", first), "");
        app.env("POSE_0x4000", second).run().is(outcome).gives(1);
    }
}

#[test]
fn a_late_compiler_is_followed_to_the_llvm_that_it_links() {
    for (platform, opened) in [
        (INTEL, "libigc.so.2"),
        (INTEL, "libopencl-clang2.so.17"),
        ("Advanced Micro Devices, Inc.", "libamd_comgr.so.4"),
        ("QUALCOMM Snapdragon(TM)", "libllvm-qcom.so"),
    ] {
        let driver = Posing::new(platform);
        driver.library("libLLVM-99.so", 1, &[]);
        driver.library("libclang-cpp.so.99", 1, &["libLLVM-99.so"]);
        driver.library(opened, 1, &["libclang-cpp.so.99"]);
        misses(&mut driver.app(), "");
        assert_eq!(driver.doubt(&[]), "");
        driver.library("libLLVM-99.so", 2, &[]);
        misses(&mut driver.app(), "libLLVM-99 changed");
        driver.library(opened, 2, &["libclang-cpp.so.99"]);
        misses(&mut driver.app(), opened.split('.').next().unwrap());
        hits(&mut driver.app());
    }
}

#[test]
fn intels_debug_keys_count_in_variables_and_in_files() {
    let intel = Posing::new(INTEL);
    let mut app = intel.app();
    misses(&mut app, "");
    hits(app.env("UseBindlessMode", "1"));
    misses(app.env("NEOReadDebugKeys", "1"), "");
    misses(app.env("UseBindlessMode", "0"), "UseBindlessMode 1 → 0");
    for file in ["igdrcl.config", "neo.config"] {
        intel.lab.write(file, "ForceLargeGrfCompilationMode = 1\n");
        misses(&mut app, file);
    }
}

#[test]
fn the_file_beside_intels_cpu_runtime_counts_once_it_is_edited() {
    let intel = Posing::new("Intel(R) OpenCL");
    let library = rusticl_library();
    let copy = intel.lab.path("lib").join(library.file_name().unwrap());
    intel.lab.write(copy, fs::read(library).unwrap());
    misses(&mut intel.app(), "");
    let shipped = "# Shipped\nCL_CONFIG_USE_FAST_RELAXED_MATH = False\nCL_CONFIG_TBB_VERSION = 1\n";
    intel.lab.write("lib/cl.cfg", shipped);
    hits(&mut intel.app());
    (intel.lab).write("lib/cl.cfg", shipped.replace("False", "True"));
    misses(&mut intel.app(), "CL_CONFIG_USE_FAST_RELAXED_MATH = True");
}

#[test]
fn clvks_variables_files_and_compiler_count() {
    let clvk = Posing::new("clvk");
    let (lab, mut app) = (&clvk.lab, clvk.app());
    let looks = "#if __has_include(<far.h>)\n#endif\n";
    lab.write("k.cl", format!("{looks}{}", probe("1")));
    misses(&mut app, "");
    lab.write("clvk.conf", "# Only logging\n\nlog = 2\n");
    hits(app.env("CLVK_LOG", "4"));
    misses(app.env("CLVK_SPIRV_ARCH", "spir64"), "CLVK_SPIRV_ARCH");
    lab.write("clvk.conf", "physical_addressing = 1\r\n");
    misses(&mut app, "clvk.conf: physical_addressing = 1");

    lab.write("bin/clspv", "one");
    let settings = "clspv_path = bin/clspv\nclspv_options = \"-I far\"\n";
    lab.write("own.conf", settings);
    misses(app.env("CLVK_CONFIG_FILE", "own.conf"), "");
    lab.write("bin/clspv", "another");
    misses(&mut app, "clspv changed");
    lab.write("far/far.h", "");
    misses(&mut app, "far.h");
    hits(&mut app);

    assert!(clvk.doubt(&[]).contains("CLVK_CLSPV_PATH"));
    assert_eq!(clvk.doubt(&[("CLVK_CONFIG_FILE", "own.conf")]), "");
}

#[test]
fn the_commands_say_when_a_compiler_is_not_identified() {
    assert_eq!(Posing::new("rusticl").doubt(&[]), "");
    assert!(Posing::new("Acme").doubt(&[]).contains("variables"));
    let adreno = Posing::new("QUALCOMM Snapdragon(TM)");
    for command in ["devices", "doctor"] {
        let said = adreno.pose(adreno.lab.clstash(command)).run().stdout;
        assert!(said.contains("not fully identified: the library"), "{said}");
    }
    let intel = Posing::new(INTEL);
    intel.library("libigc.so.1", 1, &[]);
    let doubt = intel.doubt(&[("POSE_DEVICE", "Intel(R) UHD Graphics")]);
    assert!(doubt.contains("which chip"), "{doubt}");
}

#[test]
fn an_unknown_driver_is_identified_by_what_its_libraries_mention() {
    let acme = Posing::new("Acme");
    let (lab, library) = (&acme.lab, rusticl_library());
    let copy = lab.path("lib").join(library.file_name().unwrap());
    lab.write(copy, fs::read(library).unwrap());
    // A library beside the driver opens a compiler that lies elsewhere, and reads some settings.
    let mentions = r#"const char *all[] = {"FAST", "TUNE_%s", "%s/libcc.so.1", "cc.conf"};"#;
    let mut cc = Command::new("cc");
    cc.arg(lab.write("part.c", mentions))
        .args(["-shared", "-nostdlib", "-fPIC", "-o"]);
    cc.arg(lab.path("lib/libpart.so")).run();
    lab.write("kit/lib/libcc.so.1", "one");

    let mut app = acme.app();
    misses(app.env("ACME_ROOT", lab.path("kit")), "");
    hits(app.envs([
        ("HOSTNAME", "node17"),
        ("PMI_RANK", "3"),
        ("JOB_NUMBER", "8"),
    ]));
    for (name, value) in [
        ("FAST", "1"),
        ("TUNE_LOOPS", "1"),
        ("ACME_TOKEN", "a secret"),
        ("RUSTICL_CL_VERSION", "1.2"),
    ] {
        misses(app.env(name, value), name);
    }
    lab.write("kit/lib/libcc.so.1", "two");
    misses(&mut app, "libcc changed");
    lab.write("cc.conf", "password = a secret");
    misses(&mut app, "cc.conf");
    hits(&mut app);
    assert!(!crate::stores(lab, "a secret"));
    let with_headers = app.env("ACME_OPTIONS", "-w -I far").run();
    with_headers.is("bypass").because("ACME_OPTIONS").gives(1);
}

#[test]
fn an_object_for_non_uniform_groups_bypasses_on_intels_gpus() {
    let intel = Posing::new(INTEL);
    for (options, logged) in [
        ("-cl-std=CL3.0", "non-uniform work-groups"),
        ("-cl-std=CL1.2", "miss"),
    ] {
        let mut app = crate::environment::app(&intel.lab, &format!("object {options}"));
        let posing = intel
            .lab
            .compile_c("fake_driver/posing.c", &["-shared", "-fPIC"]);
        let layers = std::env::join_paths([posing, crate::support::layer()]).unwrap();
        app.env("OPENCL_LAYERS", layers).env("POSE_PLATFORM", INTEL);
        crate::environment::check(&app.run(), "0", logged);
    }
}
