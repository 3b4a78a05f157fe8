//! Turns a kubeconfig's cluster and user into the client's settings, by kubectl's rules.

use http::{HeaderName, HeaderValue, Uri};
use kube::config::{AuthInfo, Cluster, Config, ExecAuthCluster};

use super::{address, proxy_choice, tls};
use crate::error::{Error, Result};

/// The extension of a cluster that is passed to its credential plugin.
const PLUGIN_EXTENSION: &str = "client.authentication.k8s.io/exec";

/// The server's address as written, with any login in it.
pub fn server(cluster: &Cluster) -> Result<Uri> {
    let text = cluster.server.as_deref();
    let text = text.ok_or_else(|| Error::new("its cluster has no `server`"))?;
    // kubectl would use plain HTTP here too, and fail.
    let has_tls = cluster.certificate_authority.is_some()
        || cluster.certificate_authority_data.is_some()
        || cluster.insecure_skip_tls_verify == Some(true);
    let scheme = if has_tls && !text.contains("://") {
        "https://"
    } else {
        ""
    };
    address::parse(&format!("{scheme}{}", text.trim()))
        .filter(|url| matches!(url.scheme_str(), Some("http" | "https")))
        .ok_or_else(|| Error::new("its `server` is not an http or https address"))
}

pub fn of(cluster: &Cluster, mut user: AuthInfo) -> Result<Config> {
    let server = server(cluster)?;
    let mut config = Config::new(address::without_login(&server));
    config.proxy_url = match &cluster.proxy_url {
        Some(url) => {
            Some(address::parse(url).ok_or_else(|| Error::new("its `proxy-url` is no URL"))?)
        }
        None => proxy_choice::from_environment(&server)?,
    };
    config.disable_compression = cluster.disable_compression == Some(true);
    config.headers = take_impersonation(&mut user)?;
    if server.scheme_str() == Some("https") {
        let authority = tls::data_or_file(
            "certificate-authority",
            cluster.certificate_authority_data.as_deref(),
            cluster.certificate_authority.as_deref(),
        )?;
        let authority = authority.filter(|pem| !pem.is_empty());
        config.root_cert = authority.as_deref().map(tls::certificates);
        config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
        config.tls_server_name = cluster.tls_server_name.clone();
        if let Some(plugin) = user.exec.as_mut().filter(|it| it.provide_cluster_info) {
            plugin.cluster = Some(described_to_plugin(cluster, authority));
        }
    } else {
        user = without_credentials(user);
    }
    if let Some((name, password)) = address::login(&server) {
        (user.username, user.password) = (Some(name), Some(password.into()));
    }
    config.auth_info = user;
    Ok(config)
}

/// The headers for the user and groups to act as. `kube` would refuse a name that is not ASCII.
fn take_impersonation(user: &mut AuthInfo) -> Result<Vec<(HeaderName, HeaderValue)>> {
    let name = user.impersonate.take().map(|it| ("impersonate-user", it));
    let groups = user.impersonate_groups.take().into_iter().flatten();
    let names = name
        .into_iter()
        .chain(groups.map(|it| ("impersonate-group", it)));
    let header = |(header, name): (&'static str, String)| {
        let value = HeaderValue::from_bytes(name.as_bytes())
            .map_err(|_| Error::new("a name in `as` or `as-groups` holds a control character"))?;
        Ok((HeaderName::from_static(header), value))
    };
    names.map(header).collect()
}

/// Credentials are never sent in the clear, but a proxy that adds its own can still impersonate.
fn without_credentials(user: AuthInfo) -> AuthInfo {
    AuthInfo {
        impersonate_uid: user.impersonate_uid,
        impersonate_user_extra: user.impersonate_user_extra,
        ..AuthInfo::default()
    }
}

fn described_to_plugin(cluster: &Cluster, authority: Option<Vec<u8>>) -> ExecAuthCluster {
    let mut extensions = cluster.extensions.iter().flatten();
    let extension = extensions.find(|it| it.name == PLUGIN_EXTENSION);
    ExecAuthCluster {
        server: cluster.server.clone(),
        insecure_skip_tls_verify: cluster.insecure_skip_tls_verify.filter(|skips| *skips),
        certificate_authority_data: authority,
        proxy_url: cluster.proxy_url.clone(),
        tls_server_name: cluster.tls_server_name.clone(),
        config: extension.map(|it| it.extension.clone()),
    }
}
