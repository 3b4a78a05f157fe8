//! A git revision's files in a temporary folder. The repository, its index and its working tree
//! are only read.

use std::path::{Path, PathBuf};

use tempfile::TempDir;
use walkdir::WalkDir;

use crate::error::{Error, Result};
use crate::program::Program;
use crate::watch::Input;

const REVISIONS_SHOWN: usize = 20;
/// The mode of a submodule in a tree.
const SUBMODULE: &str = "160000 commit ";

pub struct Checkout {
    folder: TempDir,
    /// The top of the working tree.
    top: PathBuf,
}

impl Checkout {
    /// `dir` is any folder in the repository.
    pub async fn new(dir: &Path, revision: &str) -> Result<Self> {
        let up = git(dir).args(["rev-parse", "--show-cdup"]).text().await;
        let up = up.map_err(|error| error.about("`--base` needs a git repository"))?;
        let top = crate::location::absolute(dir.join(up.trim_end()));
        let commit = resolve(&top, revision).await?;
        let checkout = Self {
            folder: crate::platform::private_folder()?,
            top,
        };
        let mut waiting = vec![(checkout.top.clone(), commit)];
        while let Some((repository, commit)) = waiting.pop() {
            waiting.extend(checkout.unpack(&repository, &commit).await?);
        }
        Ok(checkout)
    }

    /// The revision's counterpart of a path in the working tree. Others stay as they are.
    pub fn path(&self, in_working_tree: &Path) -> PathBuf {
        match in_working_tree.strip_prefix(&self.top) {
            Ok(below) => self.files().join(below),
            Err(_) => in_working_tree.to_owned(),
        }
    }

    /// Copies in the files that git ignores among `inputs`, such as a `.env` that a generator
    /// reads. No revision has them, so both sides use the working tree's.
    pub async fn lend_ignored_files(&self, inputs: &[Input]) -> Result<()> {
        let files = inputs.iter().flat_map(files_of);
        let missing = files.filter(|file| file.is_file() && !self.path(file).exists());
        let below = missing.filter_map(|file| {
            Some(format!(
                "./{}\0",
                file.strip_prefix(&self.top).ok()?.to_str()?
            ))
        });
        let asked: String = below.collect();
        if asked.is_empty() {
            return Ok(());
        }
        // Its exit status is 1 when none is ignored.
        let check = git(&self.top).args(["check-ignore", "--stdin", "-z"]);
        let ignored = check.input(asked).output().await?.stdout;
        for name in String::from_utf8_lossy(&ignored).split_terminator('\0') {
            let copy = self.files().join(name);
            // A link in the revision could lead out of the temporary folder.
            let mut steps = copy.ancestors().take_while(|step| *step != self.files());
            if !steps.any(Path::is_symlink) {
                copy.parent().map_or(Ok(()), fs_err::create_dir_all)?;
                fs_err::copy(self.top.join(name), copy)?;
            }
        }
        Ok(())
    }

    /// `error` with `REVISION:path`, as git writes it, in place of temporary paths.
    pub fn explain(&self, error: &Error, revision: &str) -> Error {
        let temporary = format!("{}{}", self.files().display(), std::path::MAIN_SEPARATOR);
        let named = |text: &str| text.replace(&temporary, &format!("{revision}:"));
        let start =
            Error::new(named(&error.to_string())).about(format!("cannot render `{revision}`"));
        let noted = error
            .notes()
            .iter()
            .fold(start, |error, note| error.note(named(note)));
        error
            .next_step()
            .map(named)
            .into_iter()
            .fold(noted, Error::hint)
    }

    fn files(&self) -> PathBuf {
        self.folder.path().join("files")
    }

    /// Writes a commit's files, and gives those of its submodules that are checked out.
    async fn unpack(&self, repository: &Path, commit: &str) -> Result<Vec<(PathBuf, String)>> {
        let files = self.path(repository);
        // An empty `.git` marks the top of a repository, which Flux paths start from.
        fs_err::create_dir_all(files.join(".git"))?;
        let index = self.folder.path().join(commit);
        let settings = [
            "core.sparseCheckout=false",
            "core.splitIndex=false",
            "core.fsmonitor=false",
            "core.hooksPath=/dev/null",
        ];
        let apart = || {
            let settings = settings.into_iter().flat_map(|setting| ["-c", setting]);
            git(repository)
                .args(settings)
                .envs([("GIT_INDEX_FILE", &index)])
        };
        apart()
            .args(["read-tree", "--no-recurse-submodules", commit])
            .text()
            .await?;
        let prefix = format!("--prefix={}/", files.display());
        apart()
            .args(["checkout-index", "--all", "--force", &prefix])
            .text()
            .await?;
        if !files.join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let tree = git(repository)
            .args(["ls-tree", "-r", "-z", commit])
            .text()
            .await?;
        let submodules = tree.split('\0').filter_map(|line| {
            let (commit, path) = line.strip_prefix(SUBMODULE)?.split_once('\t')?;
            Some((repository.join(path), commit.to_owned()))
        });
        Ok(submodules
            .filter(|(path, _)| path.join(".git").exists())
            .collect())
    }
}

fn files_of(input: &Input) -> Vec<PathBuf> {
    match input {
        Input::File(file) => vec![file.clone()],
        Input::Tree { root, filter, .. } => {
            let walk = WalkDir::new(root).min_depth(1).into_iter();
            let walk = walk.filter_entry(|found| filter(found.path(), found.file_type().is_dir()));
            walk.flatten().map(walkdir::DirEntry::into_path).collect()
        }
    }
}

async fn resolve(top: &Path, revision: &str) -> Result<String> {
    let parse = git(top).args(["rev-parse", "--verify", "--quiet", "--end-of-options"]);
    if let Ok(commit) = parse.arg(format!("{revision}^{{commit}}")).text().await {
        return Ok(commit.trim().to_owned());
    }
    let list = git(top).args([
        "for-each-ref",
        "--sort=-committerdate",
        "--format=%(refname:short)",
    ]);
    let names = list
        .args(["refs/heads", "refs/remotes", "refs/tags"])
        .text()
        .await?;
    let newest: Vec<_> = names.lines().take(REVISIONS_SHOWN).collect();
    let note = match &*newest {
        [] => "the repository has no branch or tag".to_owned(),
        newest => format!("branches and tags: {}", newest.join(", ")),
    };
    Err(Error::new(format!("git has no revision `{revision}`"))
        .note(note)
        .suggest(revision, names.lines())
        .hint("in a shallow clone, as CI makes, `git fetch` the revision first"))
}

/// In a git hook these variables are set, and would point every command at the one repository.
fn git(dir: &Path) -> Program {
    let program = Program::new("git").dir(dir);
    program.without_env("GIT_DIR").without_env("GIT_WORK_TREE")
}
