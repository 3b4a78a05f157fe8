//! Finds the control plane's programs.

use std::path::PathBuf;

use crate::error::{Error, Result};

pub struct Programs {
    pub etcd: PathBuf,
    pub apiserver: PathBuf,
    pub controllers: Option<PathBuf>,
}

impl Programs {
    /// Looks in `KUBEBUILDER_ASSETS`, then on `PATH`.
    pub fn find() -> Result<Self> {
        let missing = match (find("etcd"), find("kube-apiserver")) {
            (Some(etcd), Some(apiserver)) => {
                return Ok(Self {
                    etcd,
                    apiserver,
                    controllers: find("kube-controller-manager"),
                });
            }
            (None, None) => "`etcd` and `kube-apiserver`, which were",
            (None, _) => "`etcd`, which was",
            (_, None) => "`kube-apiserver`, which was",
        };
        Err(Error::new(format!(
            "the sandbox needs {missing} not found on PATH or in KUBEBUILDER_ASSETS"
        ))
        .hint(
            "run `micromamba create -p ~/.kube-tools -c conda-forge kubernetes-server etcd` \
             and add ~/.kube-tools/bin to PATH",
        ))
    }
}

fn find(name: &str) -> Option<PathBuf> {
    let assets = std::env::var_os("KUBEBUILDER_ASSETS").filter(|folder| !folder.is_empty());
    let in_assets = assets.and_then(|folder| which::which(PathBuf::from(folder).join(name)).ok());
    // The servers run in the sandbox's own folder.
    std::path::absolute(in_assets.or_else(|| which::which(name).ok())?).ok()
}
