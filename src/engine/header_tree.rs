//! A recipe's headers, written out under an empty folder that stands for `/`.

use std::path::{Component, Path, PathBuf};

use super::request::Request;
use crate::common::error::{Error, Result};
use crate::common::system;
use crate::entry::{Entry, StoredRecipe};
use crate::key::includes::Includes;
use crate::key::signature::Signature;
use crate::recipe::options::BuildOption;
use crate::recipe::{Recipe, spelling};

/// Starts the name of a folder that stands for one of Windows' drives or shares.
const DRIVE: &str = "drive-";

/// Writes out the headers of `recipe`, which `entry` holds, and gives its working folder there.
pub(crate) fn write(recipe: &StoredRecipe, entry: &Entry, tree: &Path) -> Result<PathBuf> {
    let working_dir = Path::new(&recipe.working_dir);
    create_folder(&within(tree, working_dir))?;
    for (path, member) in &recipe.files {
        let path = working_dir.join(path);
        // `a/../x.h` opens only if `a` is there.
        for folder in path.ancestors().skip(1) {
            create_folder(&within(tree, folder))?;
        }
        write_file(&within(tree, &path), entry.file(member)?)?;
    }
    for part in &recipe.parts {
        write(part, entry, tree)?;
    }
    Ok(within(tree, working_dir))
}

/// Points the `-I` folders of `recipe` into `tree`. Relative ones follow the working folder there.
pub(super) fn move_folders(
    recipe: &mut Recipe,
    working_dir: &Path,
    tree: &Path,
    stays: impl Fn(&str) -> bool,
) {
    let moved = |folder: &str| match Path::new(folder).components().next() {
        // Windows calls a path absolute only if it has both of these.
        Some(Component::RootDir | Component::Prefix(_)) if !stays(folder) => {
            let mut path = within(tree, &working_dir.join(folder));
            path.extend(folder.ends_with('/').then_some(""));
            path.to_string_lossy().into_owned()
        }
        _ => folder.to_owned(),
    };
    for option in &mut recipe.options {
        if let BuildOption::IncludeDir(folder) = option {
            *folder = moved(folder);
        }
    }
    for text in recipe.typed.iter_mut().chain(&mut recipe.quoted) {
        *text = spelling::with_folders(text, moved);
    }
}

/// The signature that the app would have, given that of a request which may lie in a tree.
///
/// Options that are signed as typed put the folders' paths in a signature. The tree may be taken
/// out of those only if no path gets into the code.
pub(super) fn as_apps_signature(
    own: Signature,
    request: &Request,
    includes: &Includes,
) -> Signature {
    match request.header_tree.as_deref().and_then(Path::to_str) {
        Some(tree) if request.recipe.typed.is_some() && !includes.uses_paths => {
            let text = own.text().replace(&format!("\"{tree}\""), "\"/\"");
            Signature::from_text(text.replace(tree, ""))
        }
        _ => own,
    }
}

/// `path` with `tree` standing for the root. No path leads outside `tree`.
pub(crate) fn within(tree: &Path, path: &Path) -> PathBuf {
    let mut inside = PathBuf::new();
    for component in path.components() {
        match component {
            // On Windows, pushing `C:` would replace the whole path.
            Component::Normal(name)
                if system::COLON_IS_SPECIAL && name.as_encoded_bytes().contains(&b':') => {}
            Component::Normal(name) => inside.push(name),
            Component::Prefix(drive) => {
                let drive = drive.as_os_str().to_string_lossy().to_ascii_uppercase();
                inside.push(format!("{DRIVE}{}", hex::encode(drive)));
            }
            Component::ParentDir => _ = inside.pop(),
            Component::RootDir | Component::CurDir => {}
        }
    }
    tree.join(inside)
}

/// `entry`, which was compiled in `tree`, with the paths that its app had. Otherwise they would
/// name a scratch folder, and grow with each rebuild.
pub(crate) fn with_apps_paths(entry: &Entry, tree: &Path) -> Result<Entry> {
    let (mut entry, tree) = (entry.clone(), tree.to_string_lossy());
    let mut recipe = entry.recipe()?;
    let restore = |text: &str| {
        let text = text.replace(&*tree, "");
        with_drive(&text).unwrap_or(text)
    };
    let mut waiting = vec![&mut recipe];
    while let Some(recipe) = waiting.pop() {
        recipe.working_dir = restore(&recipe.working_dir);
        for option in &mut recipe.options {
            if let BuildOption::IncludeDir(folder) = option {
                *folder = restore(folder);
            }
        }
        for text in recipe.typed.iter_mut().chain(&mut recipe.quoted) {
            *text = restore(text);
        }
        let files = std::mem::take(&mut recipe.files).into_iter();
        recipe.files = files
            .map(|(path, member)| (restore(&path), member))
            .collect();
        waiting.extend(&mut recipe.parts);
    }
    entry.set_recipe(&recipe);
    for log in &mut entry.metadata.logs {
        *log = restore(log);
    }
    Ok(entry)
}

fn with_drive(path: &str) -> Option<String> {
    let path = path.strip_prefix('\\')?.strip_prefix(DRIVE)?;
    let (drive, rest) = path.split_once('\\').unwrap_or((path, ""));
    let drive = String::from_utf8(hex::decode(drive).ok()?).ok()?;
    Some(format!("{drive}\\{rest}"))
}

fn create_folder(path: &Path) -> Result<()> {
    std::fs::create_dir_all(path).map_err(|error| Error::io("create", path, error))
}

fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    crate::host::quietly(|| std::fs::write(path, bytes))
        .map_err(|error| Error::io("write", path, error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_stored_path_leads_outside_the_tree() {
        let inside = |path| within(Path::new("/tree"), Path::new(path));
        assert_eq!(inside("/app/./inc/../x.h"), Path::new("/tree/app/x.h"));
        assert_eq!(inside("/app/../../../etc/x.h"), Path::new("/tree/etc/x.h"));
        assert!(inside("/app/C:/x.h").starts_with("/tree"));
    }

    #[test]
    #[cfg(windows)]
    fn drives_and_shares_are_kept_apart_and_restored() {
        for path in [r"C:\a\x.h", r"D:\a\x.h", r"\\SERVER\SHARE\a\x.h"] {
            let inside = within(Path::new(""), Path::new(path));
            assert_eq!(
                with_drive(&format!(r"\{}", inside.display())).unwrap(),
                path
            );
        }
    }
}
