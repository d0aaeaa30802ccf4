//! The files through which loaders, shells and desktops learn of the layer.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clstash::plumbing::{MACHINE_CONFIG_FOLDER, user_config_folder};

use crate::output::Usage;
use crate::run::session::layer;

pub struct Places {
    /// clstash's own folder of settings.
    pub config: PathBuf,
    /// `None` for the whole machine.
    home: Option<PathBuf>,
}

/// What one file is to hold.
pub struct Wanted {
    pub path: PathBuf,
    pub text: String,
    /// Whether the file is another's, so that `text` is one line to add to it.
    pub is_shared: bool,
}

impl Wanted {
    pub fn sets_variable(&self) -> bool {
        self.path.extension() != Some("lay".as_ref())
    }
}

impl Places {
    pub fn machine() -> Self {
        Self {
            config: MACHINE_CONFIG_FOLDER.into(),
            home: None,
        }
    }

    pub fn user() -> anyhow::Result<Self> {
        let home = std::env::var_os("HOME").map(PathBuf::from);
        let both = user_config_folder().zip(home.filter(|home| home.is_absolute()));
        let (config, home) = both.context("HOME does not name a folder")?;
        let home = Some(home);
        Ok(Self { config, home })
    }

    /// Fails unless they are this process's to change.
    pub fn to_change(is_for_machine: bool) -> anyhow::Result<Self> {
        let user = rustix::process::geteuid();
        if is_for_machine {
            let help = "--system changes /etc, so run it as root";
            ensure!(user.is_root(), Usage(help.into()));
            // Every user must be able to read what is written there.
            rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
            return Ok(Self::machine());
        }
        let places = Self::user()?;
        let home = places.home.as_ref().and_then(|home| home.metadata().ok());
        let is_anothers = user.is_root() && home.is_some_and(|home| home.uid() != 0);
        let help = "HOME is another user's; run this without sudo, or add --system";
        ensure!(!is_anothers, Usage(help.into()));
        Ok(places)
    }

    pub fn whose(&self) -> &'static str {
        self.home
            .as_ref()
            .map_or("the whole machine", |_| "this user")
    }

    pub fn link(&self) -> PathBuf {
        self.config.join(layer::FILE)
    }

    pub fn record(&self) -> PathBuf {
        self.config.join("enabled.json")
    }

    /// No loader has a folder of layers for one user, so a user always needs the variable.
    pub fn files(&self, link: &Path, has_layer_folder: bool) -> anyhow::Result<Vec<Wanted>> {
        let own = |path: PathBuf, text: &str| Wanted {
            path,
            text: format!("{text}\n"),
            is_shared: false,
        };
        let for_sh = for_sh(link)?;
        let shared = |path| Wanted {
            path,
            text: for_sh.clone(),
            is_shared: true,
        };
        let shell = PathBuf::from(std::env::var_os("SHELL").unwrap_or_default());
        let settings = self.config.with_file_name("");
        let mut files = Vec::new();
        if let Some(home) = &self.home {
            files.push(shared(home.join(".profile")));
            // Bash reads either of the first two in place of `.profile`.
            let of_bash = [".bash_profile", ".bash_login"].map(|name| home.join(name));
            files.extend(of_bash.into_iter().filter(|own| own.exists()).map(shared));
            if shell.ends_with("bash") || home.join(".bashrc").exists() {
                files.push(shared(home.join(".bashrc")));
            }
            let zsh = std::env::var_os("ZDOTDIR").map_or(home.clone(), PathBuf::from);
            if shell.ends_with("zsh") || zsh.join(".zshrc").exists() {
                files.push(shared(std::path::absolute(zsh.join(".zshenv"))?));
            }
        } else {
            // Apps that bring a newer loader read this even if the system's does not.
            files.push(own(settings.join("OpenCL/layers/clstash.lay"), text(link)?));
            if has_layer_folder {
                return Ok(files);
            }
            files.push(own(settings.join("profile.d/clstash.sh"), &for_sh));
            let of_zsh = ["zsh/zshenv", "zshenv"].map(|name| settings.join(name));
            files.extend(of_zsh.into_iter().filter(|own| own.exists()).map(shared));
        }
        if shell.ends_with("fish") || settings.join("fish").exists() {
            let path = settings.join("fish/conf.d/clstash.fish");
            files.push(own(path, &for_fish(link)?));
        }
        let path = settings.join("environment.d/90-clstash.conf");
        files.push(own(path, &for_desktop(link)?));
        Ok(files)
    }
}

fn text(link: &Path) -> anyhow::Result<&str> {
    let is_odd = |c: char| c == ':' || c.is_control();
    let text = link.to_str().filter(|text| !text.contains(is_odd));
    text.with_context(|| format!("a loader cannot be told of {link:?}; set XDG_CONFIG_HOME"))
}

/// Ours goes first, which is nearest to the driver, as under `run`.
pub fn shell_command(link: &Path) -> anyhow::Result<String> {
    let link = shlex::try_quote(text(link)?)?;
    Ok(format!(
        "export OPENCL_LAYERS={link}\"${{OPENCL_LAYERS:+:$OPENCL_LAYERS}}\""
    ))
}

fn for_sh(link: &Path) -> anyhow::Result<String> {
    let (command, link) = (shell_command(link)?, shlex::try_quote(text(link)?)?);
    Ok(format!(
        "case \":${{OPENCL_LAYERS-}}:\" in *:{link}:*) ;; *) {command} ;; esac"
    ))
}

fn for_fish(link: &Path) -> anyhow::Result<String> {
    let link = text(link)?.replace('\\', r"\\").replace('\'', r"\'");
    Ok(format!(
        "contains -- '{link}' (string split : -- \"$OPENCL_LAYERS\")\n\
         or set -gx OPENCL_LAYERS (string join : -- '{link}' $OPENCL_LAYERS)"
    ))
}

/// In the form of systemd's `environment.d`, which desktops and users' services start from.
fn for_desktop(link: &Path) -> anyhow::Result<String> {
    let link = text(link)?.replace('\\', r"\\").replace('"', "\\\"");
    let link = link.replace('$', "$$");
    Ok(format!(
        "OPENCL_LAYERS=\"{link}${{OPENCL_LAYERS:+:$OPENCL_LAYERS}}\""
    ))
}
