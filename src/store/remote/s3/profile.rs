//! One profile from AWS's two files.
//!
//! They look like INI, but have no quotes or escapes, and an indented line belongs to the one above.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

use crate::store::remote::{Failure, Variables};

/// An indented setting is named with its parent, as in `s3.addressing_style`.
pub(super) type Section = HashMap<String, String>;

#[derive(Default)]
pub(super) struct Profile {
    pub name: String,
    /// From the config file, with the `services` section that it names.
    pub config: Section,
    pub credentials: Section,
}

impl Profile {
    pub fn read(variables: Variables, home: Option<PathBuf>) -> Result<Self, Failure> {
        let file = |variable: &str, default: &str| {
            let is_named = variables(variable).is_some();
            let path = variables(variable).unwrap_or_else(|| format!("~/.aws/{default}"));
            let path = match path.strip_prefix("~/") {
                Some(rest) => home.as_ref().map(|home| home.join(rest)),
                None => Some(path.into()),
            };
            path.map_or_else(|| Ok(HashMap::new()), |path| read_sections(path, is_named))
        };
        let mut configs = file("AWS_CONFIG_FILE", "config")?;
        let name = variables("AWS_PROFILE").or_else(|| variables("AWS_DEFAULT_PROFILE"));
        let name = name.unwrap_or_else(|| "default".into());
        let credentials = file("AWS_SHARED_CREDENTIALS_FILE", "credentials")?.remove(&name);
        let named = configs.remove(&format!("profile {name}"));
        if name != "default" && named.is_none() && credentials.is_none() {
            return Err(Failure::setup(format!(
                "there is no AWS profile named {name:?}"
            )));
        }
        let default = configs.remove("default").filter(|_| name == "default");
        let mut config: Section = default.into_iter().chain(named).flatten().collect();
        let services = config
            .get("services")
            .map(|name| format!("services {name}"));
        config.extend(
            services
                .and_then(|name| configs.remove(&name))
                .into_iter()
                .flatten(),
        );
        Ok(Self {
            name,
            config,
            credentials: credentials.unwrap_or_default(),
        })
    }

    pub fn get(&self, key: &str) -> Option<String> {
        self.credentials.get(key).or(self.config.get(key)).cloned()
    }
}

fn read_sections(path: PathBuf, is_named: bool) -> Result<HashMap<String, Section>, Failure> {
    let problem = match std::fs::read_to_string(&path) {
        // Only the line's number is given: its text could be a secret.
        Ok(text) => match parse(&text) {
            Ok(sections) => return Ok(sections),
            Err(line) => format!("line {line} is not valid"),
        },
        Err(error) if error.kind() == io::ErrorKind::InvalidData => "save it as UTF-8".into(),
        Err(error) if is_named && error.kind() != io::ErrorKind::NotFound => error.to_string(),
        // A container often runs as one user with another's HOME.
        Err(error) => {
            tracing::debug!(target: "clstash", "not reading {}: {error}", path.display());
            return Ok(HashMap::new());
        }
    };
    Err(Failure::setup(format!("{}: {problem}", path.display())))
}

fn parse(text: &str) -> Result<HashMap<String, Section>, usize> {
    let mut sections = HashMap::<_, Section>::new();
    let mut title = String::new();
    // The last setting with no value, and its indent.
    let mut parent: Option<(String, usize)> = None;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    for (whole, number) in text.split(['\n', '\r']).zip(1_usize..) {
        let (line, indent) = (whole.trim(), whole.len() - whole.trim_start().len());
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        if let Some(rest) = line.strip_prefix('[') {
            let words = rest.split_once(']').ok_or(number)?.0.split_whitespace();
            title = Vec::from_iter(words).join(" ").replace('"', "");
            sections.entry(title.clone()).or_default();
            parent = None;
            continue;
        }
        let (key, value) = line.split_once(['=', ':']).ok_or(number)?;
        let (key, value) = (key.trim().to_lowercase(), value.trim());
        // People add quotes out of habit, and no key or region holds one.
        let value = match key.starts_with("aws_") || key == "region" {
            true => value.trim_matches(['"', '\'']),
            false => value,
        };
        parent = parent.filter(|(_, own)| indent > *own);
        let key = match &parent {
            Some((parent, _)) => format!("{parent}.{key}"),
            None => key,
        };
        if !value.is_empty() {
            sections
                .entry(title.clone())
                .or_default()
                .insert(key, value.into());
        } else if parent.is_none() {
            parent = Some((key, indent));
        }
    }
    Ok(sections)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_ends_and_quotes_around_keys_change_nothing() {
        let clean = "[default]\naws_access_key_id = id\nregion = eu-west-1\n";
        let expected = parse(clean).unwrap();
        assert_eq!(expected["default"]["aws_access_key_id"], "id");
        for text in [
            clean.replace('\n', "\r"),
            clean.replace('\n', "\r\n"),
            clean
                .replace("= id", "= \"id\"")
                .replace("eu-west-1", "'eu-west-1'"),
        ] {
            assert_eq!(parse(&text).unwrap(), expected, "{text:?}");
        }
        assert_eq!(parse("[a]\r\nb = 1\r\nwrong\r\n"), Err(3));
    }
}
