//! The `gitCommit` tag. Artifacts in one repository share each run of `git`.

use std::path::{Path, PathBuf};

use crate::build::files::slashed;
use crate::build::memo::Memo;
use crate::config::model::GitTagger;
use crate::error::{Error, Result};
use crate::image::Reference;
use crate::program::Program;

const VARIANTS: [&str; 6] = [
    "Tags",
    "CommitSha",
    "AbbrevCommitSha",
    "TreeSha",
    "AbbrevTreeSha",
    "Branches",
];

pub struct Git {
    /// Every context that may be asked about.
    contexts: Vec<PathBuf>,
    answers: Memo<(PathBuf, Vec<String>), Result<String>>,
    statuses: Memo<PathBuf, Result<String>>,
}

/// A context as git sees it.
struct Place {
    repository: PathBuf,
    folder: String,
}

/// The variant's own spelling.
pub fn variant(tagger: &GitTagger) -> Result<&'static str> {
    let Some(written) = &tagger.variant else {
        return Ok("Tags");
    };
    VARIANTS
        .into_iter()
        .find(|known| known.eq_ignore_ascii_case(written))
        .ok_or_else(|| {
            Error::new(format!("`{written}` is not a variant of gitCommit"))
                .at(&written.at)
                .hint(format!("use one of {}", VARIANTS.join(", ")))
        })
}

impl Git {
    pub fn new(contexts: Vec<PathBuf>) -> Self {
        Self {
            contexts,
            answers: Memo::default(),
            statuses: Memo::default(),
        }
    }

    pub async fn tag(&self, tagger: &GitTagger, context: &Path) -> Result<String> {
        let place =
            Place::of(context).ok_or_else(|| Error::new("it is not in a git repository"))?;
        let tree = format!("HEAD:{}", place.folder);
        let arguments: &[&str] = match variant(tagger)? {
            "CommitSha" => &["rev-list", "-1", "HEAD"],
            "AbbrevCommitSha" => &["rev-list", "-1", "HEAD", "--abbrev-commit"],
            "TreeSha" => &["rev-parse", &tree],
            "AbbrevTreeSha" => &["rev-parse", "--short", &tree],
            "Branches" => &["branch", "--show-current"],
            _ => &["describe", "--tags", "--always"],
        };
        let question = (
            place.repository.clone(),
            arguments.iter().map(|word| word.to_string()).collect(),
        );
        let name = self
            .answers
            .get(question, git(&place.repository).args(arguments).text());
        let is_dirty = async { Ok(!tagger.ignore_changes && self.is_dirty(&place).await?) };
        let (name, is_dirty) = tokio::try_join!(name, is_dirty)?;
        Ok(format!(
            "{}{}{}",
            tagger.prefix,
            Reference::tag_from(name.trim()),
            if is_dirty { "-dirty" } else { "" }
        ))
    }

    async fn is_dirty(&self, place: &Place) -> Result<bool> {
        let ask = async {
            let places = self
                .contexts
                .iter()
                .filter_map(|context| Place::of(context));
            let folders = places
                .filter(|other| other.repository == place.repository)
                .map(|other| format!("./{}", other.folder));
            git(&place.repository)
                .args(["status", "--porcelain", "-z", "--no-renames", "--"])
                .args(folders)
                .text()
                .await
        };
        let status = self.statuses.get(place.repository.clone(), ask).await?;
        let folder = Path::new(&place.folder);
        // A new folder is listed once, in place of all that is in it.
        let mut changed = status
            .split('\0')
            .filter_map(|entry| entry.get(3..))
            .map(Path::new);
        Ok(changed.any(|path| path.starts_with(folder) || folder.starts_with(path)))
    }
}

impl Place {
    fn of(context: &Path) -> Option<Self> {
        let context = context.canonicalize().ok()?;
        let repository = context
            .ancestors()
            .find(|folder| folder.join(".git").exists())?;
        Some(Self {
            folder: slashed(context.strip_prefix(repository).ok()?),
            repository: repository.to_owned(),
        })
    }
}

/// Without optional locks, git leaves its index alone; that may be an input of the build.
fn git(repository: &Path) -> Program {
    Program::new("git")
        .args(["--no-optional-locks", "--literal-pathspecs"])
        .dir(repository)
}
