//! Keeps a checkout of each repository that `requires.git` names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use sha2::{Digest, Sha256};

use super::model::GitSource;
use super::source::without_secrets;
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::location::absolute;
use crate::mutex::lock;
use crate::program::Program;

/// When a repository is fetched.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Refresh {
    /// Once for each command
    #[default]
    Always,
    /// Only for what is not in the cache
    Missing,
    /// Not at all
    Never,
}

#[derive(Debug, Clone, Default)]
pub struct RemoteCache {
    /// Default: in the user's cache folder.
    pub dir: Option<PathBuf>,
    pub refresh: Refresh,
}

/// Checkouts that this process has brought up to date: `dev` must not fetch on every reload.
static FRESH: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

impl RemoteCache {
    /// The checkout's folder. A `repo` that is a relative path starts from `dir`.
    pub async fn checkout(
        &self,
        source: &GitSource,
        dir: &Path,
        reporter: &Reporter,
    ) -> Result<PathBuf> {
        let local = Some(absolute(dir.join(&*source.repo))).filter(|path| path.exists());
        let repo = local.map_or_else(
            || source.repo.to_string(),
            |path| path.display().to_string(),
        );
        let reference = source.r#ref.as_ref().map(|text| text.as_str());
        if let Some(bad) = source
            .r#ref
            .as_ref()
            .filter(|text| text.starts_with(['-', '+']) || text.contains([':', '*']))
        {
            return Err(Error::new(format!("`{bad}` is not a branch, tag or commit")).at(&bad.at));
        }
        let key = hex::encode(
            &Sha256::digest(format!("{repo}\0{}", reference.unwrap_or_default()))[..16],
        );
        let checkout = Checkout(self.root()?.join(key));
        let fresh = || lock(&FRESH);
        let follows = self.refresh == Refresh::Always && source.sync != Some(false);
        if checkout.is_whole() && (!follows || fresh().contains(&checkout.0)) {
            return Ok(checkout.0);
        }
        let name = without_secrets(&repo);
        if self.refresh == Refresh::Never {
            return Err(Error::new(format!("{name} is not in the cache"))
                .at(&source.repo.at)
                .hint("run once with --sync-remote-cache=missing"));
        }
        let explain = |error: Error| {
            error
                .about(format!("cannot fetch {name}"))
                .at(&source.repo.at)
        };
        match checkout.update(&repo, reference).await.map_err(explain) {
            Err(error) if checkout.is_whole() => {
                reporter.warn(error.note("using the copy in the cache"))
            }
            outcome => outcome?,
        }
        fresh().insert(checkout.0.clone());
        Ok(checkout.0)
    }

    fn root(&self) -> Result<PathBuf> {
        let dir = self
            .dir
            .as_ref()
            .map(absolute)
            .or_else(crate::platform::cache_dir);
        let dir = dir.ok_or_else(|| {
            Error::new("there is no home folder for the cache")
                .hint("name one with --remote-cache-dir")
        })?;
        Ok(dir.join("git-v1"))
    }
}

struct Checkout(PathBuf);

impl Checkout {
    /// The file that marks a finished checkout. Without it, an interrupted update is done again.
    fn marker(&self) -> PathBuf {
        self.0.join(".git/devloop-complete")
    }

    fn is_whole(&self) -> bool {
        self.marker().exists()
    }

    async fn update(&self, repo: &str, reference: Option<&str>) -> Result<()> {
        fs_err::create_dir_all(&self.0)?;
        let lock = std::fs::File::create(self.0.with_extension("lock"))?;
        let locked = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock));
        let _lock = locked.await.map_err(|_| Error::cancelled())??;
        self.git(&["init", "--quiet"]).await?;
        let reference = match reference {
            Some(reference) => reference,
            None => self.default_branch(repo).await?,
        };
        let shallow = self
            .git(&["fetch", "--quiet", "--depth=1", "--", repo, reference])
            .await;
        let commit = match shallow {
            Ok(_) => "FETCH_HEAD",
            // No server fetches a commit by an abbreviated hash, and some refuse full hashes too.
            Err(_) if reference.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                self.git(&[
                    "fetch",
                    "--quiet",
                    "--tags",
                    "--",
                    repo,
                    "+refs/heads/*:refs/remotes/origin/*",
                ])
                .await?;
                reference
            }
            Err(error) => return Err(error),
        };
        let _ = std::fs::remove_file(self.marker());
        self.git(&["checkout", "--quiet", "--force", "--detach", commit])
            .await?;
        Ok(fs_err::write(self.marker(), "")?)
    }

    async fn default_branch(&self, repo: &str) -> Result<&'static str> {
        const USUAL: [&str; 2] = ["refs/heads/master", "refs/heads/main"];
        let listed = self
            .git(&["ls-remote", "--", repo, USUAL[0], USUAL[1]])
            .await?;
        let has = |branch: &&str| listed.split_whitespace().any(|word| word == *branch);
        Ok(USUAL.into_iter().find(has).unwrap_or("HEAD"))
    }

    async fn git(&self, args: &[&str]) -> Result<String> {
        // Inside a git hook these name the user's own repository.
        let git = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"]
            .iter()
            .fold(Program::new("git"), Program::without_env);
        git.args(args)
            .dir(&self.0)
            .envs([("GIT_TERMINAL_PROMPT", "0")])
            .text()
            .await
    }
}
