//! The page's files, which are part of the binary. They hold no data, so they need no token.

use axum::Router;
use axum::routing::get;
use http::header::CONTENT_TYPE;

macro_rules! script {
    ($name:literal) => {
        (
            concat!("/", $name),
            "text/javascript",
            include_str!(concat!("assets/", $name)),
        )
    };
}

const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html", include_str!("assets/index.html")),
    (
        "/icon.svg",
        "image/svg+xml",
        include_str!("assets/icon.svg"),
    ),
    ("/page.css", "text/css", include_str!("assets/page.css")),
    script!("api.js"),
    script!("dom.js"),
    script!("exit.js"),
    script!("keys.js"),
    script!("log-feed.js"),
    script!("log-view.js"),
    script!("main.js"),
    script!("overview.js"),
    script!("parts.js"),
    script!("resource.js"),
    script!("saves.js"),
    script!("service.js"),
];

pub fn routes() -> Router {
    let mut routes = Router::new();
    for &(path, kind, text) in FILES {
        let answer = ([(CONTENT_TYPE, format!("{kind}; charset=utf-8"))], text);
        routes = routes.route(path, get(move || std::future::ready(answer.clone())));
    }
    routes
}
