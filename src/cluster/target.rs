//! Chooses the context and namespace from the kubeconfig, as kubectl does.

use std::path::{Path, PathBuf};

use kube::config::{Cluster, Config};

use super::{address, settings};
use crate::error::{Error, Result, with_causes};
use crate::kubeconfig::{self, Entry, Kubeconfig};
use crate::location::shown;
use crate::platform::{self, ChildGuard};

const IN_CLUSTER: &str = "in-cluster";

#[derive(Clone)]
pub struct Target {
    pub context: String,
    /// The context's cluster, by its name in the kubeconfig.
    pub cluster: String,
    /// The context's namespace, or `default`.
    pub namespace: String,
    user: String,
    /// None inside a pod that has no kubeconfig.
    kubeconfig: Option<Kubeconfig>,
}

/// It may hold credentials, so it is removed when dropped, and also when devloop is killed.
pub struct KubeconfigCopy {
    pub path: PathBuf,
    _folder: tempfile::TempDir,
    _guard: ChildGuard,
}

impl Target {
    /// Reads `file`, else the files in `KUBECONFIG`, else `~/.kube/config`. Uses no network.
    pub fn resolve(file: Option<&Path>, context: Option<&str>) -> Result<Self> {
        let mut kubeconfig = Kubeconfig::load(file)?;
        let Some(name) = context
            .or(kubeconfig.current_context.as_deref())
            .map(str::to_owned)
        else {
            return Self::in_cluster().ok_or_else(|| no_context(file));
        };
        let Some(chosen) = kubeconfig.context(&name)? else {
            return Err(
                Error::new(format!("the kubeconfig has no context `{name}`"))
                    .suggest(&name, kubeconfig.contexts.keys())
                    .hint("list the contexts with `kubectl config get-contexts`"),
            );
        };
        kubeconfig.current_context = Some(name.clone());
        Ok(Self {
            context: name,
            namespace: chosen.namespace().to_owned(),
            cluster: chosen.cluster,
            user: chosen.user,
            kubeconfig: Some(kubeconfig),
        })
    }

    /// False inside a pod, where the context's name means nothing to other programs.
    pub fn has_kubeconfig(&self) -> bool {
        self.kubeconfig.is_some()
    }

    /// The API server's URL, without any user and password in it.
    pub fn server(&self) -> String {
        let url = match &self.kubeconfig {
            Some(kubeconfig) => {
                (self.cluster_in(kubeconfig)).and_then(|entry| settings::server(&entry.decode()?))
            }
            None => self.client_config().map(|config| config.cluster_url),
        };
        let Ok(url) = url else {
            return "unknown".into();
        };
        let url = address::without_login(&url).to_string();
        url.trim_end_matches('/').to_owned()
    }

    /// Writes the kubeconfig as it was read, with this context as the current one. Other programs
    /// get the copy, so that a later change to the user's file cannot send them elsewhere.
    pub fn copy_kubeconfig(&self) -> std::io::Result<Option<KubeconfigCopy>> {
        let Some(kubeconfig) = &self.kubeconfig else {
            return Ok(None);
        };
        let folder = platform::private_folder()?;
        let guard = ChildGuard::start(folder.path())?;
        let path = folder.path().join("kubeconfig");
        fs_err::write(&path, kubeconfig.to_json().to_string())?;
        platform::set_file_mode(&path, 0o600)?;
        Ok(Some(KubeconfigCopy {
            path,
            _folder: folder,
            _guard: guard,
        }))
    }

    fn in_cluster() -> Option<Self> {
        let own = Config::incluster().ok()?.default_namespace;
        let chosen = std::env::var("POD_NAMESPACE")
            .ok()
            .filter(|name| !name.is_empty());
        Some(Self {
            context: IN_CLUSTER.into(),
            cluster: IN_CLUSTER.into(),
            namespace: chosen.unwrap_or(own),
            user: String::new(),
            kubeconfig: None,
        })
    }

    pub(super) fn client_config(&self) -> Result<Config> {
        let config = match &self.kubeconfig {
            Some(kubeconfig) => self.config_from(kubeconfig),
            None => Config::incluster().map_err(|error| Error::new(with_causes(&error))),
        };
        config.map_err(|error| error.about(format!("context `{}` cannot be used", self.context)))
    }

    fn config_from(&self, kubeconfig: &Kubeconfig) -> Result<Config> {
        let entry = self.cluster_in(kubeconfig)?;
        let cluster: Cluster = entry.decode()?;
        // A server that asks for no login needs no user.
        let user = kubeconfig.users.get(&self.user).map(Entry::decode);
        settings::of(&cluster, user.transpose()?.unwrap_or_default())
            .map_err(|error| error.at(&entry.at))
    }

    fn cluster_in<'a>(&self, kubeconfig: &'a Kubeconfig) -> Result<&'a Entry> {
        kubeconfig.clusters.get(&self.cluster).ok_or_else(|| {
            Error::new(format!("the kubeconfig has no cluster `{}`", self.cluster))
                .suggest(&self.cluster, kubeconfig.clusters.keys())
        })
    }
}

fn no_context(file: Option<&Path>) -> Error {
    let files = file.map_or_else(kubeconfig::default_files, |file| vec![file.to_owned()]);
    let files: Vec<_> = files
        .iter()
        .map(|path| shown(path).display().to_string())
        .collect();
    Error::new("no Kubernetes context is chosen")
        .note(format!("looked in {}", files.join(", ")))
        .hint(
            "pass --kube-context or --kubeconfig, or try the project with `devloop run --sandbox`",
        )
}
