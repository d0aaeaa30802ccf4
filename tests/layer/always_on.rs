//! `clstash enable` and `disable`, in a private home and in a private `/etc`.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::runs::{GIVES_SEVEN, app, counts, lab_with_probe};
use crate::support::{Finish, Lab, Run, Runtime, fetch, layer};

/// Every file, link and folder under `folder`, with its mode and content.
fn tree(folder: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let mut all = BTreeMap::new();
    for child in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, file) = (child.path(), child.metadata().unwrap());
        if file.is_dir() {
            all.extend(tree(&path));
        }
        let content = fs::read(&path).unwrap_or_default();
        all.insert(path, (file.permissions().mode(), content));
    }
    all
}

/// A shell in which `$CLSTASH` is the command, and `$APP keeps probe.cl` prints its outcome.
fn with_tools(mut shell: Command, script: &str) -> Command {
    (shell.args(["-ec", script]))
        .env("CLSTASH", env!("CARGO_BIN_EXE_clstash"))
        .env("CLSTASH_LAYER", layer())
        .env("CLSTASH_LOG", "info")
        .env("CLSTASH_FINISH", "later")
        .env("APP", app("lives"));
    shell
}

fn in_shell(lab: &Lab, script: &str) -> Command {
    with_tools(lab.command("sh"), script)
}

/// The outcome of each build that the layer saw.
fn outcomes(run: &Run) -> Vec<&str> {
    let lines = run.stderr.lines();
    let told = lines.filter_map(|line| line.split_once("probe: ")?.1.split(':').next());
    Vec::from_iter(told.filter(|word| ["hit", "miss", "bypass"].contains(word)))
}

#[test]
fn enabling_is_safe_to_repeat_and_disabling_restores_each_file() {
    let lab = Lab::new(Runtime::Rusticl);
    let home = lab.root().join("home");
    fs::write(home.join(".bash_profile"), b"\xff no line end").unwrap();
    fs::write(home.join(".zshrc"), "").unwrap();
    fs::write(home.join("dotfile"), "\u{feff}a=1\r\n").unwrap();
    fs::set_permissions(home.join("dotfile"), fs::Permissions::from_mode(0o600)).unwrap();
    symlink("dotfile", home.join(".bashrc")).unwrap();
    let before = tree(&home);
    let changes = |script| in_shell(&lab, script).env("SHELL", "fish").run().lines();

    let changed = changes("$CLSTASH enable --json");
    let enabled = tree(&home);
    assert_eq!(changed.len(), 7, "{changed:#?}");
    for path in changed.iter().map(|own| own["path"].as_str().unwrap()) {
        assert_ne!(enabled.get(Path::new(path)), before.get(Path::new(path)));
    }
    assert!(changes("$CLSTASH enable --json").is_empty() && tree(&home) == enabled);
    assert_eq!(changes("SHELL=sh $CLSTASH disable --json").len(), 7);
    assert_eq!(tree(&home), before);
    assert!(changes("$CLSTASH disable --json").is_empty());

    let edits = "$CLSTASH enable; echo mine | tee -a ~/.profile ~/.bash_profile; $CLSTASH disable";
    in_shell(&lab, edits).run();
    let now = [".profile", ".bash_profile"].map(|name| fs::read(home.join(name)).unwrap());
    assert_eq!(now, [&b"mine\n"[..], b"\xff no line end\nmine\n"]);
}

#[test]
fn a_login_is_cached_until_it_is_disabled_or_the_layer_is_removed() {
    let lab = lab_with_probe(Runtime::Rusticl);
    let home = lab.path("it's \"$my\" \\home");
    fs::create_dir(&home).unwrap();
    let script = r#"
        cp "$CLSTASH_LAYER" installed.so; CLSTASH_LAYER=installed.so $CLSTASH enable >&2
        . "$HOME/.profile"; . "$HOME/.profile"
        [ "$OPENCL_LAYERS" = "$HOME/.config/clstash/libclstash_layer.so:theirs.so" ]
        $APP keeps probe.cl; $APP keeps probe.cl
        $CLSTASH disable --app "${APP##*/}" >&2; $APP keeps probe.cl
        $CLSTASH run --json -- $APP keeps probe.cl
        $CLSTASH enable --app "${APP##*/}" >&2; $APP keeps probe.cl
        mv installed.so removed.so; $APP keeps probe.cl; mv removed.so installed.so
        $CLSTASH disable >&2; $APP keeps probe.cl"#;
    let mut login = in_shell(&lab, script);
    let run = login
        .env("HOME", &home)
        .env("OPENCL_LAYERS", "theirs.so")
        .run();
    assert_eq!(run.stdout, GIVES_SEVEN.repeat(7));
    assert_eq!(outcomes(&run), ["miss", "hit", "hit", "hit"], "{run:#?}");
    assert!(tree(&home).is_empty());
}

/// Runs `script` as root of a private copy of `/etc`, with the layer installed in `/mnt`.
fn on_own_machine(lab: &Lab, script: &str) -> Command {
    let set_up = "mount -t tmpfs -o mode=755 none /mnt; mkdir /mnt/etc
        cp -a /etc/OpenCL /etc/ld.so.cache /etc/passwd /etc/alternatives /mnt/etc 2>&- || true
        mount --bind /mnt/etc /etc; install -m644 $CLSTASH_LAYER /mnt
        OTHER_COPY=$CLSTASH_LAYER CLSTASH_LAYER=/mnt/libclstash_layer.so; find /etc | sort > before";
    let mut unshare = lab.command("unshare");
    let is_root = rustix::process::geteuid().is_root();
    unshare.args((!is_root).then_some("--map-root-user"));
    unshare.args(["--mount", "sh"]);
    with_tools(unshare, &format!("{set_up}\n{script}"))
}

#[test]
fn the_machine_uses_the_variable_where_its_loader_has_no_folder() {
    let lab = lab_with_probe(Runtime::Rusticl);
    let script = r#"
        umask 077; $CLSTASH enable --system >&2
        [ -z "$(find /etc/clstash /etc/OpenCL ! -type l ! -perm -o+r)" ]
        for file in /etc/profile.d/*; do [ ! -e $file ] || . $file; done
        $APP keeps probe.cl; $APP keeps probe.cl
        echo 'mode = "refresh"' > /etc/clstash/config.toml; $APP keeps probe.cl
        mkdir -p ~/.config/clstash; echo 'mode = "on"' > ~/.config/clstash/config.toml
        $APP keeps probe.cl; rm /etc/clstash/config.toml
        $CLSTASH disable --system >&2; $APP keeps probe.cl
        find /etc | sort | cmp - before
        mkdir -m700 /mnt/private; cp $CLSTASH_LAYER /mnt/private
        ! CLSTASH_LAYER=/mnt/private/libclstash_layer.so $CLSTASH enable --system"#;
    let run = on_own_machine(&lab, script).run();
    assert_eq!(run.stdout, GIVES_SEVEN.repeat(5));
    assert_eq!(outcomes(&run), ["miss", "hit", "miss", "hit"], "{run:#?}");
    assert!(run.stderr.contains("able to read /mnt/private"), "{run:#?}");
}

#[test]
#[ignore = "it fetches a newer loader; run by `make test-pocl7`"]
fn the_machine_uses_the_folder_where_its_loader_has_one() {
    let lab = lab_with_probe(Runtime::Rusticl);
    let script = r#"
        mount --bind $NEWER $(ldd $APP | awk '/libOpenCL/ { print $3 }')
        $CLSTASH enable --system >&2; [ ! -e /etc/profile.d ]
        $APP keeps probe.cl; $APP keeps probe.cl
        CLSTASH_LAYER=$OTHER_COPY $CLSTASH run --json -- $APP keeps probe.cl 2> summary
        rm $CLSTASH_LAYER; $APP keeps probe.cl
        $CLSTASH disable --system >&2; find /etc | sort | cmp - before; cat summary >&2"#;
    let newer = fetch("pocl7").join("lib/libOpenCL.so.1");
    let run = on_own_machine(&lab, script).env("NEWER", newer).run();
    assert_eq!(run.stdout, GIVES_SEVEN.repeat(4));
    assert_eq!(outcomes(&run), ["miss", "hit", "hit"], "{run:#?}");
    assert_eq!(counts(&run), [1, 0, 0]);
}

/// Only root can make a setuid program of another user's, or a home of another's.
#[test]
#[ignore = "it takes root; run by `make test-root`"]
fn setuid_programs_and_other_users_homes_are_left_alone() {
    let lab = lab_with_probe(Runtime::Rusticl);
    let script = r#"
        export OPENCL_LAYERS=$CLSTASH_LAYER; chmod -R a+rX ..
        install -m4755 -o65534 $APP /mnt/setuid; /mnt/setuid keeps probe.cl
        unset CLSTASH_DIR; chown 65534 ~; $APP keeps probe.cl
        if $CLSTASH enable; then exit 1; fi; [ -z "$(ls -A ~)" ]
        chown 0 ~; $APP keeps probe.cl"#;
    let run = on_own_machine(&lab, script).run();
    assert_eq!(run.stdout, GIVES_SEVEN.repeat(3));
    assert_eq!(outcomes(&run), ["miss"], "{run:#?}");
    assert!(!lab.cache().exists());
}
