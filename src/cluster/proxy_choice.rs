//! Chooses a proxy from `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, as Go and so kubectl do.
//!
//! Every language reads `NO_PROXY` in its own way. `kube` refuses lists that work with kubectl.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

use super::address;
use crate::error::{Error, Result};

pub fn from_environment(server: &Uri) -> Result<Option<Uri>> {
    let (name, usual_port) = match server.scheme_str() {
        Some("https") => ("HTTPS_PROXY", 443),
        _ => ("HTTP_PROXY", 80),
    };
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let port = server.port_u16().unwrap_or(usual_port);
    let proxy = variable(name);
    if proxy.trim().is_empty() || is_exempt(host, port, &variable("NO_PROXY")) {
        return Ok(None);
    }
    // The value may hold a password, so it is not quoted.
    let unusable = || Error::new(format!("{name} is no URL")).hint("write it as http://HOST:PORT");
    address::parse(&proxy).map(Some).ok_or_else(unusable)
}

/// The name in capitals comes first.
fn variable(name: &str) -> String {
    let values = [name.to_owned(), name.to_lowercase()].map(std::env::var);
    let mut values = values.into_iter().flatten();
    values.find(|value| !value.is_empty()).unwrap_or_default()
}

fn is_exempt(host: &str, port: u16, no_proxy: &str) -> bool {
    let is_loopback = host == "localhost" || ip(host).is_some_and(|ip| ip.is_loopback());
    let (host, no_proxy) = (host.to_lowercase(), no_proxy.to_lowercase());
    let mut entries = no_proxy.split(',').map(str::trim);
    is_loopback || entries.any(|entry| covers(entry, &host, port))
}

/// An entry that makes no sense covers nothing.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return ip(host).is_some_and(|ip| network.contains(&ip));
    }
    let name = match entry.rsplit_once(':').filter(|_| ip(entry).is_none()) {
        Some((_, only)) if !only.is_empty() && only != port.to_string() => return false,
        Some((name, _)) => name.trim_matches(['[', ']']),
        None => entry,
    };
    if ip(host).is_some() {
        return ip(name) == ip(host);
    }
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        Some(domain) => host.ends_with(&format!(".{domain}")),
        None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

fn ip(text: &str) -> Option<IpAddr> {
    Some(text.parse::<IpAddr>().ok()?.to_canonical())
}

#[cfg(test)]
mod tests {
    /// The integration tests compare with kubectl, but can reach no such host without a proxy.
    #[test]
    fn domains_and_distant_addresses_are_matched_as_go_matches_them() {
        let cases = [
            ("api.corp.test", "corp.test", true),
            ("API.corp.test", "a, .CORP.test ,", true),
            ("api.corp.test", "*.corp.test:443", true),
            ("api.corp.test", "corp.test:6443", false),
            ("api.corp.test", "orp.test,*corp.test,api.*,,", false),
            ("corp.test", ".corp.test,*.corp.test", false),
            ("10.1.2.3", "10.9.9.9/8", true),
            ("10.1.2.3", ".3,10.*,10.0.0.0/16,::/0", false),
            ("fd00::1", "fd00:0::1", true),
            ("fd00::1", "[fd00::1]:443", true),
            ("fd00::1", "fd00::/8", true),
            ("fd00::1", "[fd00::1]:1", false),
            ("::1", "", true),
        ];
        for (host, list, expected) in cases {
            assert_eq!(super::is_exempt(host, 443, list), expected, "{host} {list}");
        }
    }
}
