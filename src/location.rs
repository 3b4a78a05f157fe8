//! Places in users' files.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, LazyLock};

/// A file, line and column, counted from 1. Line 0 means the whole file.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Location {
    file: Option<Arc<File>>,
    pub line: u32,
    pub column: u32,
}

/// Two readings of a file are the same file, so only the path is compared.
struct File {
    path: PathBuf,
    text: Option<Box<str>>,
}

impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

impl Eq for File {}

impl Hash for File {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.path.hash(state);
    }
}

/// Leaves out the text, which may hold secrets.
impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}

impl Location {
    /// A whole file, or the name of a text that is no file, such as a URL.
    pub fn of_file(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self {
            file: Some(Arc::new(File { path, text: None })),
            line: 0,
            column: 0,
        }
    }

    /// Keeps the file's text as it was read, so that an error can show its line even after a
    /// later save. It is not for text that a program has rendered.
    #[must_use]
    pub fn with_text(&self, text: &str) -> Self {
        self.holding(Some(text.into()))
    }

    /// For places that are counted in another text than the file's, such as an inline patch.
    #[must_use]
    pub fn without_text(&self) -> Self {
        self.holding(None)
    }

    fn holding(&self, text: Option<Box<str>>) -> Self {
        let path = self.file().map(Path::to_owned);
        Self {
            file: path.map(|path| Arc::new(File { path, text })),
            ..*self
        }
    }

    /// The whole file as it was read, secrets included.
    pub fn text(&self) -> Option<&str> {
        self.file.as_ref()?.text.as_deref()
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
        self.file.as_ref().map(|file| file.path.as_path())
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
