//! Who may use the page: every local user and every web site can reach a loopback port.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use rustls::crypto::CryptoProvider;
use sha2::{Digest, Sha256};

use crate::error::{Error, Result};
use crate::mutex::lock;

/// Long enough for a browser to start.
const TICKET_LIFE: Duration = Duration::from_secs(60);

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cache-control", "no-store"),
];

/// This run's token, and the tickets that can each be exchanged for it once.
pub struct Access {
    token: String,
    tickets: Mutex<HashMap<String, Instant>>,
}

impl Access {
    pub fn new() -> Result<Self> {
        Ok(Self {
            token: secret()?,
            tickets: Mutex::default(),
        })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    pub fn new_ticket(&self) -> Result<String> {
        let ticket = secret()?;
        self.valid_tickets().insert(ticket.clone(), Instant::now());
        Ok(ticket)
    }

    fn valid_tickets(&self) -> MutexGuard<'_, HashMap<String, Instant>> {
        let mut tickets = lock(&self.tickets);
        tickets.retain(|_, issued| issued.elapsed() < TICKET_LIFE);
        tickets
    }
}

fn secret() -> Result<String> {
    let mut bytes = [0; 16];
    CryptoProvider::get_default()
        .and_then(|provider| provider.secure_random.fill(&mut bytes).ok())
        .ok_or_else(|| Error::new("the system gives no random numbers for a token"))?;
    Ok(hex::encode(bytes))
}

pub async fn redeem(State(access): State<Arc<Access>>, ticket: String) -> Response {
    match access.valid_tickets().remove(&ticket) {
        Some(_) => access.token.clone().into_response(),
        None => StatusCode::UNAUTHORIZED.into_response(),
    }
}

/// The token comes in a header. A cookie would also go to every forwarded port of this host.
pub async fn check_token(
    State(access): State<Arc<Access>>,
    request: Request,
    next: Next,
) -> Response {
    let given = request.headers().get(header::AUTHORIZATION);
    let given = given.and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    // The time that comparing digests takes says nothing of the token.
    if given.is_some_and(|given| Sha256::digest(given) == Sha256::digest(&access.token)) {
        return next.run(request).await;
    }
    let text = "Open the address that devloop dev printed.\n";
    (StatusCode::UNAUTHORIZED, text).into_response()
}

/// Refuses other sites, and limits what the browser lets each answer do.
pub async fn check_origin(request: Request, next: Next) -> Response {
    let mut response = if is_own(request.headers()) {
        next.run(request).await
    } else {
        let text = "This page answers only to itself, at 127.0.0.1 or localhost.\n";
        (StatusCode::FORBIDDEN, text).into_response()
    };
    for (name, value) in HEADERS {
        (response.headers_mut()).insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Another host name is a site whose DNS points here. Another port is only a tunnel.
fn is_own(headers: &HeaderMap) -> bool {
    let host = headers.get(header::HOST);
    let Some(host) = host.and_then(|host| Authority::try_from(host.as_bytes()).ok()) else {
        return false;
    };
    let own_origin = format!("http://{host}");
    let mut origins = headers.get_all(header::ORIGIN).iter();
    is_loopback(&host) && origins.all(|origin| *origin == own_origin)
}

pub fn is_loopback(host: &Authority) -> bool {
    matches!(host.host(), "127.0.0.1" | "localhost" | "[::1]")
}
