//! Drivers that nobody has tested, or that are known to be broken.

use crate::*;

fn posing_as(lab: &Lab, platform: &str, mut command: Command) -> Command {
    command.on_release(lab, "1").env("PLATFORM_NAME", platform);
    command
}

#[test]
fn a_broken_driver_is_bypassed_unless_the_user_insists() {
    let lab = project(Runtime::Rusticl);
    let mut app = posing_as(&lab, "ATI Stream", app(&lab, 1));
    app.run().is("bypass").because("does not reload").gives(41);
    assert!(lab.entries().is_empty());
    app.env("CLSTASH_BROKEN_DRIVERS", "on");
    app.run().is("miss").gives(41);
    app.run().is("hit").gives(41);
}

#[test]
fn an_unknown_driver_gets_plain_binaries_and_the_commands_say_so() {
    let lab = project(Runtime::Rusticl);
    let run = |command| posing_as(&lab, "Acme", command).run();
    run(app(&lab, 1)).is("miss").gives(41);
    run(app(&lab, 1)).is("hit").gives(41);
    assert_has(&run(lab.clstash("devices")).stdout, &["untested driver"]);
    let bench = run(lab.clstash("bench k.cl -I inc -DN=1 --only hit --samples 1"));
    assert_has(&bench.stderr, &["cannot isolate"]);
}
