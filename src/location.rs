//! Places in users' files.

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, LazyLock};

/// A file, line and column, counted from 1. Line 0 means the whole file.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Location {
    file: Option<Arc<PathBuf>>,
    pub line: u32,
    pub column: u32,
}

impl Location {
    /// A whole file, or the name of a text that is no file, such as a URL.
    pub fn of_file(path: impl Into<PathBuf>) -> Self {
        Self {
            file: Some(Arc::new(path.into())),
            line: 0,
            column: 0,
        }
    }

    /// Another place in the same file.
    pub fn moved_to(&self, line: usize, column: usize) -> Self {
        Self {
            file: self.file.clone(),
            line: u32::try_from(line).unwrap_or(u32::MAX),
            column: u32::try_from(column).unwrap_or(u32::MAX),
        }
    }

    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref().map(PathBuf::as_path)
    }

    /// False for values that devloop made up.
    pub fn is_known(&self) -> bool {
        self.file.is_some()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(file) = self.file() else {
            return f.write_str("(generated)");
        };
        write!(f, "{}", shown(file).display())?;
        if self.line > 0 {
            write!(f, ":{}:{}", self.line, self.column)?;
        }
        Ok(())
    }
}

static WORKING_DIR: LazyLock<PathBuf> =
    LazyLock::new(|| std::env::current_dir().unwrap_or_default());

/// A path as the user would type it: relative, where it is below the working directory.
pub fn shown(path: &Path) -> &Path {
    match path.strip_prefix(&*WORKING_DIR) {
        Ok(rest) if rest.as_os_str().is_empty() => Path::new("."),
        Ok(rest) => rest,
        Err(_) => path,
    }
}

/// An absolute path with no `.` or `..`, worked out from the text alone, as Go tools do.
pub fn absolute(path: impl AsRef<Path>) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in WORKING_DIR.join(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(clean.pop()),
            other => clean.push(other),
        }
    }
    clean
}
