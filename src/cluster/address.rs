//! The address of a server or proxy, as Go programs let people write it.

use http::Uri;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

/// Without a scheme it is `http`. The result has no query, and no empty steps in its path.
pub fn parse(text: &str) -> Option<Uri> {
    const NOT_IN_PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'<').add(b'>').add(b'`');
    let text = text.trim().split(['?', '#']).next()?;
    let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
    let mut steps = rest.split('/');
    let mut url = format!("{}://{}", scheme.to_ascii_lowercase(), steps.next()?);
    for step in steps.filter(|step| !step.is_empty()) {
        url.push('/');
        url.extend(utf8_percent_encode(step, NOT_IN_PATH));
    }
    let url: Uri = url.parse().ok()?;
    // `Uri` takes a port that is no number for none, which would lead to another server.
    let port = host_and_port(&url).strip_prefix(url.host()?)?;
    (!url.host()?.is_empty() && (port.len() <= 1 || url.port().is_some())).then_some(url)
}

/// What may be shown of the address: a login in it is left out.
pub fn host_and_port(url: &Uri) -> &str {
    let authority = url.authority().map_or("", |authority| authority.as_str());
    authority.rsplit('@').next().unwrap_or_default()
}

pub fn without_login(url: &Uri) -> Uri {
    let mut parts = url.clone().into_parts();
    parts.authority = host_and_port(url).parse().ok();
    Uri::from_parts(parts).unwrap_or_default()
}

/// The user and password in the address.
pub fn login(url: &Uri) -> Option<(String, String)> {
    let (login, _) = url.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decode(user), decode(password)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_address_is_completed_or_refused() {
        let cases = [
            ("api.test:6443", Some("http://api.test:6443/")),
            ("HTTPS://api.test//a b/?c#d", Some("https://api.test/a%20b")),
            ("https://a:b@c@[::1]:1/", Some("https://[::1]:1/")),
            ("https://api.test:port", None),
            ("https://api.test:70000", None),
            ("https://:1", None),
            ("https://", None),
        ];
        for (text, expected) in cases {
            let url = super::parse(text).map(|url| super::without_login(&url).to_string());
            assert_eq!(url.as_deref(), expected, "{text}");
        }
    }
}
