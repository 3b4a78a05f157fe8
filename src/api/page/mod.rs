//! Serves the page, and behind a token the routes that it reads, on a loopback port.

mod access;
mod assets;

use std::net::Ipv4Addr;
use std::sync::Arc;

use access::Access;
pub use access::is_loopback;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::post;
use axum::{Router, serve};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::Handle;
use crate::error::{Error, Result};
use crate::event::Reporter;

const BEFORE_TOKEN: &str = "#token=";

/// The server stops listening when this is dropped.
pub struct Page {
    port: u16,
    access: Arc<Access>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Page {
    /// A free port is taken if `port` is 0 or cannot be had.
    pub async fn serve(handle: Handle, port: u16, reporter: &Reporter) -> Result<Self> {
        let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
            Err(error) if port != 0 => {
                let text = format!("the page cannot have port {port}, and takes another: {error}");
                reporter.warn(Error::new(text));
                TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?
            }
            bound => bound?,
        };
        let port = listener.local_addr()?.port();
        let access = Arc::new(Access::new()?);
        let guarded =
            super::routes(handle).layer(from_fn_with_state(access.clone(), access::check_token));
        let routes = Router::new()
            .route("/ticket", post(access::redeem).with_state(access.clone()))
            .merge(assets::routes())
            .fallback_service(guarded)
            .layer(from_fn(access::check_origin));
        let server = tokio::spawn(serve(listener, routes).into_future());
        Ok(Self {
            port,
            access,
            _server: AbortOnDropHandle::new(server),
        })
    }

    /// The token is in the fragment, which a browser sends to no server.
    pub fn address(&self) -> String {
        format!("{}{BEFORE_TOKEN}{}", self.root(), self.access.token())
    }

    /// An address that works once, for a command line, which other users can read.
    pub fn single_use_address(&self, service: Option<&str>) -> Result<String> {
        let mut address = format!("{}#ticket={}", self.root(), self.access.new_ticket()?);
        if let Some(name) = service {
            let path = format!("/service/{}", utf8_percent_encode(name, NON_ALPHANUMERIC));
            address += &format!("&at={}", utf8_percent_encode(&path, NON_ALPHANUMERIC));
        }
        Ok(address)
    }

    fn root(&self) -> String {
        format!("http://{}:{}/", Ipv4Addr::LOCALHOST, self.port)
    }
}

/// Takes the token out of a line that holds [`Page::address`].
pub fn without_token(line: &str) -> String {
    let Some((before, rest)) = line.split_once(BEFORE_TOKEN) else {
        return line.to_owned();
    };
    let after = rest.trim_start_matches(|it: char| it.is_ascii_hexdigit());
    format!("{before}{BEFORE_TOKEN}(hidden){after}")
}
