//! A cache that is prewarmed in one place and used in another.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::support::{Finish, Lab, Runtime, files_under, probe};

const NOBODY: u32 = 65534;

#[test]
fn it_hits_at_another_path_read_only_as_another_user_with_the_drivers_cache_empty() {
    for runtime in Runtime::each() {
        let (builder, host) = (Lab::new(runtime), Lab::new(runtime));
        builder.write(
            "k/main.cl",
            format!("#include \"base.h\"\n{}", probe("BASE + N")),
        );
        builder.write("inc/base.h", "#define BASE 40\n");
        let manifest =
            "[[program]]\nfile = 'k/*.cl'\ninclude = 'inc'\nmatrix.N = [1, 2]\nshapes = 8";
        builder.write("clstash.toml", manifest);
        builder.clstash("prewarm --dir").arg(builder.cache()).run();

        let (app, shipped) = (host.path("opt/my app"), host.path("opt/cache"));
        let executable = |name: &str| host.path("opt").join(name);
        fs::create_dir(host.path("opt")).unwrap();
        for (from, to) in [
            (builder.path(""), app.clone()),
            (builder.cache(), shipped.clone()),
            (
                env!("CARGO_BIN_EXE_clstash-test-app").into(),
                executable("app"),
            ),
            (env!("CARGO_BIN_EXE_clstash").into(), executable("clstash")),
        ] {
            Command::new("cp").arg("-r").arg(from).arg(to).run();
        }
        drop(builder);
        let chmod = |mode: &str, path: &std::path::Path| {
            Command::new("chmod").args(["-R", mode]).arg(path).run()
        };
        chmod("a-w", &shipped);
        fs::set_permissions(
            host.root(),
            std::os::unix::fs::PermissionsExt::from_mode(0o755),
        )
        .unwrap();
        chmod("a+rwx", &host.driver_cache());

        let files = files_under(&shipped);
        for file in &files {
            let mode = std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap());
            assert_ne!(mode & 0o004, 0, "others cannot read {file:?}");
        }
        let deployed = |name: &str, variable: &str| {
            let mut command = host.command(executable(name));
            command
                .current_dir(&app)
                .env_remove("HOME")
                .env_remove("CLSTASH_DIR")
                .env(variable, &shipped);
            // Only root can be someone else, and only for someone else do permissions count.
            if rustix::process::geteuid().is_root() {
                command.uid(NOBODY).gid(NOBODY);
            }
            command
        };
        for (variable, n) in [("CLSTASH_READ_DIRS", 1), ("CLSTASH_DIR", 2)] {
            deployed("clstash", variable)
                .args(["prewarm", "--check"])
                .run();
            let mut command = deployed("app", variable);
            command.args(["k/main.cl", "-I", "inc", "--options", &format!("-DN={n}")]);
            command.env("POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES", "1");
            assert_eq!(command.run().is("hit").gives(40 + n).warnings(), [""; 0]);
            let generated = files_under(&host.driver_cache());
            assert!(
                !generated.iter().any(|file| file.ends_with("parallel.bc")),
                "PoCL compiled"
            );
        }
        assert_eq!(files_under(&shipped), files);
        chmod("u+w", &shipped);
    }
}
