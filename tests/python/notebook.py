"""Runs two cells in a Jupyter kernel, prints what they print, and shuts the kernel down."""

from jupyter_client.manager import start_new_kernel

manager, kernel = start_new_kernel(kernel_name="python3")
try:
    for cell in [
        "import clstash; clstash.enable()",
        "import app, json; print(json.dumps(app.launch()))",
    ]:
        reply = kernel.execute_interactive(cell, timeout=300)
        assert reply["content"]["status"] == "ok", reply
finally:
    kernel.stop_channels()
    # As Jupyter does. `run_kernel` would kill it, within moments of the launch.
    manager.shutdown_kernel()
