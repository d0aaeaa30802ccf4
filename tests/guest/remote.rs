//! An exchange with a silent remote holds up no `fork`, and keeps none of the app's streams open.

use std::io::{Read, Write};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::fake_driver::wait_until;
use crate::runs::{GIVES_SEVEN, lab_with_probe};
use crate::servers::mock::Mock;
use crate::servers::objects::Objects;
use crate::support::{Finish, Runtime, layer};

/// The hit needs no exchange, so it is the collector that queues one, for the code of the launch.
#[test]
fn the_app_forks_and_closes_its_output_during_an_exchange() {
    let (lab, objects) = (lab_with_probe(Runtime::Pocl), Objects::default());
    let is_silent = Arc::new(AtomicBool::new(false));
    let server = Mock::streaming({
        let is_silent = is_silent.clone();
        move |request, mut stream| match is_silent.load(SeqCst) {
            true => stream.read(&mut [0]).map(drop),
            false => stream.write_all(&objects.answer(request)),
        }
    });
    let public_key = lab.clstash("keygen --json").run().text("public_key");
    let app = |scenario| {
        let mut app = lab.command(&*crate::HOST);
        app.args([scenario, "probe.cl"])
            .env("OPENCL_LAYERS", layer())
            .env("CLSTASH_REMOTE", server.url())
            .env("CLSTASH_REMOTE_TIMEOUT", "600s")
            .env("CLSTASH_TRUST", &public_key)
            .env("CLSTASH_SIGNING_KEY", "clstash.key");
        app
    };
    app("unlaunched").run();
    let answered = server.requests().len();
    is_silent.store(true, SeqCst);

    let mut command = app("leaves-home");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until("it asks", || server.requests().len() > answered);
    writeln!(child.stdin.as_mut().unwrap()).unwrap();
    let printed = std::io::read_to_string(child.stdout.take().unwrap()).unwrap();
    assert_eq!(printed, format!("{GIVES_SEVEN}sockets = 0\nstatus = 0\n"));
    // Had the output stayed open, only the app's alarm would have closed it.
    assert!(child.wait().unwrap().success());
}
