//! A page of the manual, split into prose and code.

use std::fs;
use std::path::PathBuf;

pub struct Page {
    pub path: PathBuf,
    /// All that is outside its fenced blocks.
    pub prose: String,
    /// Each with its language.
    pub blocks: Vec<(String, String)>,
}

impl Page {
    pub fn read(path: PathBuf) -> Self {
        let text = fs::read_to_string(&path).unwrap();
        let block = |fenced: &str| {
            let (language, code) = fenced.split_once('\n').unwrap();
            (language.to_owned(), code.replace("\\\n", ""))
        };
        Self {
            prose: text.split("```").step_by(2).collect(),
            blocks: text.split("```").skip(1).step_by(2).map(block).collect(),
            path,
        }
    }

    pub fn all() -> Vec<Self> {
        let patterns = ["*.md", "docs/*.md"];
        let root = glob::Pattern::escape(env!("CARGO_MANIFEST_DIR"));
        let paths = patterns.map(|pattern| glob::glob(&format!("{root}/{pattern}")).unwrap());
        paths
            .into_iter()
            .flatten()
            .flatten()
            .map(Self::read)
            .collect()
    }

    pub fn code(&self, language: &str) -> impl Iterator<Item = &str> {
        let blocks = self.blocks.iter().filter(move |(own, _)| own == language);
        blocks.map(|(_, code)| code.as_str())
    }

    pub fn has_heading(&self, anchor: &str) -> bool {
        let is_dropped = |c: char| !c.is_alphanumeric() && !"-_ ".contains(c);
        let headings = self.prose.lines().filter(|line| line.starts_with('#'));
        let mut headings = headings.map(|line| line.to_lowercase().replace(is_dropped, ""));
        headings.any(|heading| heading.trim().replace(' ', "-") == anchor)
    }
}

/// The blocks in `language`, of all pages. There must be one.
pub fn all_code(language: &str) -> Vec<String> {
    let pages = Page::all();
    let code = pages.iter().flat_map(|page| page.code(language));
    let code = Vec::from_iter(code.map(String::from));
    assert!(!code.is_empty(), "the manual has no {language} block");
    code
}
