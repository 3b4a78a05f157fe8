//! Reads a Dockerfile or an ignore file, also in the forms that Docker misreads without naming why.

use std::path::{Path, PathBuf};

use crate::build::dockerfile::is_keyword;
use crate::error::{Error, Result};
use crate::location::Location;
use crate::text;

pub struct DockerText {
    pub path: PathBuf,
    /// In a form that Docker reads.
    pub bytes: Vec<u8>,
    /// Why the file itself is not in such a form.
    pub flaw: Option<&'static str>,
}

impl DockerText {
    pub fn read(path: &Path) -> Result<Self> {
        let (bytes, flaw) = text::read_for_docker(path)?;
        let path = path.to_owned();
        Ok(Self { path, bytes, flaw })
    }

    pub fn text(&self) -> String {
        text::lossy(&self.bytes)
    }

    /// `is_converted` says that the builder gets [`Self::bytes`] in place of the file.
    pub fn warning(&self, is_converted: bool) -> Option<Error> {
        let flaw = self.flaw?;
        let message = if is_converted {
            format!("Docker would misread this file, so it gets a converted copy: {flaw}")
        } else {
            format!("Docker will misread this file: {flaw}")
        };
        Some(with_advice(message, &Location::of_file(&self.path)))
    }

    /// A CR among other line ends cannot be converted, since a command may mean it.
    pub fn stray_line_end(&self, is_dockerfile: bool) -> Option<Error> {
        let starts_line = |rest: &str| {
            let word = rest.split_whitespace().next();
            word.is_some_and(|word| !is_dockerfile || is_keyword(word))
        };
        let text = self.text();
        let mut lines = text.lines();
        let index = lines.position(|line| line.trim().split('\r').skip(1).any(starts_line))?;
        Some(with_advice(
            "Docker reads this line and the next as one: it ends in CR alone".to_owned(),
            &Location::of_file(&self.path).moved_to(index + 1, 1),
        ))
    }
}

fn with_advice(message: String, at: &Location) -> Error {
    Error::new(message).hint(text::SAVE_PLAINLY).at(at)
}
