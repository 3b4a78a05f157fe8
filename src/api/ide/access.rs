//! Keeps web pages out. Clients send no token, so the request itself must show that it is from none.

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::uri::Authority;
use http::{HeaderValue, StatusCode, header};

use crate::api::page::is_loopback;

pub async fn refuse_pages(request: Request, next: Next) -> Response {
    if !is_from_a_program(&request) {
        let text = "This API answers only to programs, at 127.0.0.1 or localhost.\n";
        return (StatusCode::FORBIDDEN, text).into_response();
    }
    let mut response = next.run(request).await;
    for (name, value) in [
        ("x-content-type-options", "nosniff"),
        ("cross-origin-resource-policy", "same-origin"),
    ] {
        (response.headers_mut()).insert(name, HeaderValue::from_static(value));
    }
    response
}

fn is_from_a_program(request: &Request) -> bool {
    let headers = request.headers();
    // HTTP/2 has the host in the address. Another host name is a site whose DNS points here.
    let written = headers.get(header::HOST);
    let written = written.and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let host = request.uri().authority().or(written.as_ref());
    // `none` is an address that the user typed. Node's `fetch` sends only Sec-Fetch-Mode.
    let mut sites = headers.get_all("sec-fetch-site").iter();
    host.is_some_and(is_loopback)
        && sites.all(|site| site == "none")
        && !headers.contains_key(header::ORIGIN)
        && !headers.contains_key(header::REFERER)
}
