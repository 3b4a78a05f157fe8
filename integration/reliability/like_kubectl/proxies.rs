//! Which proxy is used, and how.
//!
//! `0.0.0.0` and `LOCALHOST` lead to this machine, but are distant hosts to the rules for proxies.

use serde_json::{Value, json};

use super::Expect::{Fails, Works};
use super::tunnel::Tunnel;
use super::{Table, trusting};
use crate::support::{Cluster, self_signed};

/// `ann:open sesame` in base64.
const LOGIN: &str = "Basic YW5uOm9wZW4gc2VzYW1l";

impl Table {
    fn reach_as(&self, host: &str, mut fields: Value) {
        fields["server"] = json!(format!("https://{host}:{}", self.port()));
        fields["tls-server-name"] = json!("127.0.0.1");
        let settings = self.with(&fields, &Value::Null);
        self.project.write("kube/config", settings.to_string());
    }

    /// Expects the proxy to be asked for this, or with None for nothing.
    fn proxy_row(&mut self, variables: &[(&str, String)], tunnel: &Tunnel, asked: Option<&str>) {
        let holds = || match asked {
            Some(text) => tunnel.asked().contains(text),
            None => tunnel.asked().is_empty(),
        };
        self.compare(&format!("{variables:?} {asked:?}"), variables, Works, holds);
    }
}

#[test]
fn forms_of_no_proxy() {
    let mut table = Table::on(&Cluster::shared());
    let (port, tunnel) = (table.port(), Tunnel::to(table.port(), None));
    let proxy = ("HTTPS_PROXY", tunnel.address.to_string());
    for (host, list, is_used) in [
        ("127.0.0.1", "<local>;a b,,:1,[,10.0.0.0/99,", false),
        ("localhost", "", false),
        ("0.0.0.0", "<local>, 0.0.0.0 ,", false),
        ("0.0.0.0", "a.test,*", false),
        ("0.0.0.0", "0.1.2.3/8", false),
        ("0.0.0.0", "0.0.0.0:PORT", false),
        ("0.0.0.0", "0.0.0.0:1,10.0.0.0/8,0.*,.0,a 0.0.0.0", true),
        ("LOCALHOST", "LocalHost", false),
        ("LOCALHOST", "localhost:PORT", false),
        (
            "LOCALHOST",
            ".localhost,*.localhost,host,localhost:1,127.0.0.1",
            true,
        ),
        (
            "api.corp.localhost",
            "orp.localhost,api,*corp.localhost,https://api.corp.localhost",
            true,
        ),
    ] {
        table.reach_as(host, json!({}));
        let list = ("NO_PROXY", list.replace("PORT", &port.to_string()));
        let asked = format!("CONNECT {host}:{port} ");
        table.proxy_row(&[proxy.clone(), list], &tunnel, is_used.then_some(&asked));
    }
}

#[test]
fn which_variable_counts() {
    let mut table = Table::on(&Cluster::shared());
    let tunnel = Tunnel::to(table.port(), None);
    let (url, closed) = (format!("http://{}", tunnel.address), "http://127.0.0.1:1");
    table.reach_as("0.0.0.0", json!({}));
    for (variables, is_used) in [
        (&[("https_proxy", &*url)][..], true),
        (&[("HTTPS_PROXY", &url), ("https_proxy", closed)], true),
        (&[("HTTPS_PROXY", &url), ("no_proxy", "*")], false),
        (
            &[("HTTPS_PROXY", &url), ("NO_PROXY", "a"), ("no_proxy", "*")],
            true,
        ),
        (&[("HTTP_PROXY", &url), ("ALL_PROXY", &url)], false),
    ] {
        let variables = Vec::from_iter(variables.iter().map(|&(name, it)| (name, it.to_owned())));
        table.proxy_row(&variables, &tunnel, is_used.then_some("CONNECT"));
    }
    table.reach_as("127.0.0.1", json!({"proxy-url": url}));
    let overruled = [("HTTPS_PROXY", closed.into()), ("NO_PROXY", "*,".into())];
    table.proxy_row(&overruled, &tunnel, Some("CONNECT"));

    table.reach_as(
        "127.0.0.1",
        json!({"proxy-url": "http://ann:sesame@127.0.0.1:1"}),
    );
    table.compare(
        "a closed proxy",
        &[],
        Fails("through the proxy 127.0.0.1:1"),
        || true,
    );
}

#[test]
fn kinds_of_proxy_and_their_logins() {
    let mut table = Table::on(&Cluster::shared());
    let (acceptor, certificate) = self_signed();
    let mut tls = rustls::ServerConfig::clone(acceptor.config());
    tls.alpn_protocols.clear();
    let acceptor = std::sync::Arc::new(tls).into();
    let [plain, secure] = [None, Some(acceptor)].map(|tls| Tunnel::to(table.port(), tls));
    table.reach_as("api.localhost", trusting(table.authority() + &certificate));
    for (url, tunnel, asked) in [
        ("HTTP://ann:open%20sesame@ADDRESS/", &plain, LOGIN),
        ("ann:p@ss!@ADDRESS", &plain, "Basic YW5uOnBAc3Mh"),
        ("https://ann:open%20sesame@ADDRESS", &secure, LOGIN),
        ("socks5://ADDRESS", &plain, "api.localhost"),
        ("socks5h://ann:open%20sesame@ADDRESS", &plain, "open sesame"),
    ] {
        let url = url.replace("ADDRESS", &tunnel.address.to_string());
        table.proxy_row(&[("HTTPS_PROXY", url)], tunnel, Some(asked));
    }
}

#[test]
fn a_server_without_tls_has_its_own_variable() {
    let mut table = Table::on(&Cluster::shared());
    let (_server, port) = table.plain_server("/");
    let tunnel = Tunnel::to(port, None);
    let server = format!("http://0.0.0.0:{port}");
    let settings = table.with(&json!({"server": server}), &Value::Null);
    table.project.write("kube/config", settings.to_string());
    let url = format!("http://ann:open%20sesame@{}", tunnel.address);
    table.proxy_row(
        &[("HTTP_PROXY", url.clone())],
        &tunnel,
        Some(&format!("GET {server}/api")),
    );
    table.proxy_row(&[("http_proxy", url.clone())], &tunnel, Some(LOGIN));
    table.proxy_row(&[("HTTPS_PROXY", url)], &tunnel, None);
}
