//! The servers' command lines. Paths are relative to the sandbox's folder.

use std::io;
use std::net::{Ipv4Addr, TcpListener};

use super::credentials::{
    ACCOUNTS_KEY, ACCOUNTS_PUBLIC_KEY, AUTHORITY, CERTIFICATE, CONTROLLERS_KUBECONFIG, KEY, TOKENS,
};

pub struct Ports {
    pub api: u16,
    pub etcd: u16,
    etcd_peer: u16,
}

impl Ports {
    pub fn free() -> io::Result<Self> {
        let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let (api, etcd, etcd_peer) = (bind()?, bind()?, bind()?);
        Ok(Self {
            api: api.local_addr()?.port(),
            etcd: etcd.local_addr()?.port(),
            etcd_peer: etcd_peer.local_addr()?.port(),
        })
    }

    pub fn api_url(&self) -> String {
        url(self.api)
    }
}

fn url(port: u16) -> String {
    format!("https://127.0.0.1:{port}")
}

pub fn etcd(ports: &Ports) -> Vec<String> {
    let (clients, peers) = (url(ports.etcd), url(ports.etcd_peer));
    let mut flags = vec![
        "--data-dir=data".into(),
        "--unsafe-no-fsync".into(),
        // A lone member still waits out an election before it serves.
        "--heartbeat-interval=20".into(),
        "--election-timeout=200".into(),
        format!("--listen-client-urls={clients}"),
        format!("--advertise-client-urls={clients}"),
        format!("--listen-peer-urls={peers}"),
        format!("--initial-advertise-peer-urls={peers}"),
        format!("--initial-cluster=default={peers}"),
    ];
    for side in ["", "peer-"] {
        flags.extend([
            format!("--{side}cert-file={CERTIFICATE}"),
            format!("--{side}key-file={KEY}"),
            format!("--{side}trusted-ca-file={AUTHORITY}"),
            format!("--{side}client-cert-auth"),
        ]);
    }
    flags
}

pub fn apiserver(ports: &Ports, has_controllers: bool) -> Vec<String> {
    let mut flags = vec![
        format!("--etcd-servers={}", url(ports.etcd)),
        format!("--etcd-cafile={AUTHORITY}"),
        format!("--etcd-certfile={CERTIFICATE}"),
        format!("--etcd-keyfile={KEY}"),
        "--bind-address=127.0.0.1".into(),
        "--advertise-address=127.0.0.1".into(),
        format!("--secure-port={}", ports.api),
        format!("--tls-cert-file={CERTIFICATE}"),
        format!("--tls-private-key-file={KEY}"),
        format!("--token-auth-file={TOKENS}"),
        "--authorization-mode=RBAC".into(),
        "--allow-privileged".into(),
        "--service-cluster-ip-range=10.96.0.0/16".into(),
        "--service-account-issuer=https://kubernetes.default.svc".into(),
        format!("--service-account-key-file={ACCOUNTS_PUBLIC_KEY}"),
        format!("--service-account-signing-key-file={ACCOUNTS_KEY}"),
        // A loopback address may not be published as an endpoint.
        "--endpoint-reconciler-type=none".into(),
        // Webhooks are then called at their endpoints, of which there are none, and never at a
        // cluster address that might be some real host on this network.
        "--enable-aggregator-routing".into(),
        // The cache needs progress reports that older versions of etcd do not send in time.
        "--watch-cache=false".into(),
    ];
    if !has_controllers {
        // Nothing would create the default service accounts, so every pod would be refused.
        flags.push("--disable-admission-plugins=ServiceAccount".into());
    }
    flags
}

pub fn controllers() -> Vec<String> {
    vec![
        format!("--kubeconfig={CONTROLLERS_KUBECONFIG}"),
        "--controllers=*,-nodelifecycle".into(),
        "--leader-elect=false".into(),
        "--secure-port=0".into(),
        format!("--service-account-private-key-file={ACCOUNTS_KEY}"),
        format!("--root-ca-file={AUTHORITY}"),
        // The default is a system folder, which it would try to create.
        "--flex-volume-plugin-dir=volume-plugins".into(),
        "--kube-api-qps=200".into(),
        "--kube-api-burst=400".into(),
    ]
}
