//! Chooses the context and namespace from the kubeconfig, as kubectl does.

use std::path::{Path, PathBuf};

use kube::config::{AuthInfo, Config, Kubeconfig};

use crate::error::{Error, Result, with_causes};
use crate::location::{Location, shown};
use crate::platform::{self, ChildGuard};

const IN_CLUSTER: &str = "in-cluster";

#[derive(Clone)]
pub struct Target {
    pub context: String,
    /// The context's cluster, by its name in the kubeconfig.
    pub cluster: String,
    /// The context's namespace, or `default`.
    pub namespace: String,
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
        let files = file.map_or_else(default_files, |file| vec![file.to_owned()]);
        let mut kubeconfig = Kubeconfig::default();
        for path in files.iter().filter(|path| file.is_some() || path.exists()) {
            kubeconfig = kubeconfig
                .merge(super::kubeconfig::read(path)?)
                .map_err(|error| {
                    Error::new(format!("not a valid kubeconfig: {error}"))
                        .at(&Location::of_file(path))
                })?;
        }
        let Some(name) = context
            .or(kubeconfig.current_context.as_deref())
            .map(str::to_owned)
        else {
            return Self::in_cluster().ok_or_else(|| no_context(&files));
        };
        let named = kubeconfig.contexts.iter().find(|named| named.name == name);
        let Some(chosen) = named.and_then(|named| named.context.clone()) else {
            return Err(
                Error::new(format!("the kubeconfig has no context `{name}`"))
                    .suggest(&name, kubeconfig.contexts.iter().map(|named| &named.name))
                    .hint("list the contexts with `kubectl config get-contexts`"),
            );
        };
        kubeconfig.current_context = Some(name.clone());
        Ok(Self {
            context: name,
            cluster: chosen.cluster,
            namespace: chosen
                .namespace
                .filter(|name| !name.is_empty())
                .unwrap_or_else(|| "default".into()),
            kubeconfig: Some(kubeconfig),
        })
    }

    /// False inside a pod, where the context's name means nothing to other programs.
    pub fn has_kubeconfig(&self) -> bool {
        self.kubeconfig.is_some()
    }

    /// The API server's URL, without any user and password in it.
    pub fn server(&self) -> String {
        let Ok(config) = self.client_config() else {
            return "unknown".into();
        };
        let url = &config.cluster_url;
        let authority = url.authority().map_or("", |authority| authority.as_str());
        let address = authority.rsplit('@').next().unwrap_or_default();
        let scheme = url.scheme_str().unwrap_or("https");
        format!("{scheme}://{address}{}", url.path().trim_end_matches('/'))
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
        fs_err::write(&path, serde_json::to_vec(kubeconfig)?)?;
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
            kubeconfig: None,
        })
    }

    pub(super) fn client_config(&self) -> Result<Config> {
        let unusable = |cause: String| {
            Error::new(format!(
                "context `{}` cannot be used: {cause}",
                self.context
            ))
        };
        let Some(mut kubeconfig) = self.kubeconfig.clone() else {
            return Config::incluster().map_err(|error| unusable(with_causes(&error)));
        };
        let named = kubeconfig
            .clusters
            .iter_mut()
            .find(|named| named.name == self.cluster);
        let Some(cluster) = named.and_then(|named| named.cluster.as_mut()) else {
            return Err(unusable(format!(
                "the kubeconfig has no cluster `{}`",
                self.cluster
            )));
        };
        let own_proxy = cluster.proxy_url.take();
        if let Some(server) = cluster
            .server
            .as_mut()
            .filter(|server| !server.contains("://"))
        {
            server.insert_str(0, "https://");
        }
        let mut config =
            Config::try_from(kubeconfig).map_err(|error| unusable(with_causes(&error)))?;
        // Like kubectl, never send credentials in the clear.
        let is_plain = config.cluster_url.scheme_str() == Some("http");
        if is_plain {
            config.auth_info = AuthInfo::default();
        }
        // For kubectl, NO_PROXY does not apply to `proxy-url`, nor HTTPS_PROXY to loopback.
        if let Some(url) = own_proxy {
            config.proxy_url = Some(
                url.parse()
                    .map_err(|_| unusable("its proxy-url is no URL".into()))?,
            );
        } else if is_plain || config.cluster_url.host().is_some_and(is_loopback) {
            config.proxy_url = None;
        }
        Ok(config)
    }
}

fn default_files() -> Vec<PathBuf> {
    match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list)
            .filter(|path| !path.as_os_str().is_empty())
            .collect(),
        None => std::env::home_dir()
            .map(|home| home.join(".kube").join("config"))
            .into_iter()
            .collect(),
    }
}

fn no_context(files: &[PathBuf]) -> Error {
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

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}
