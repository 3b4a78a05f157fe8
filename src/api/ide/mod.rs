//! Skaffold's event and control API, which IDEs use.
//!
//! A thread of its own reads devloop's events, and [`translate`] turns them into those of both
//! versions. Clients read them from a bounded [`history`], over [`grpc`] or [`rest`], so none can
//! hold up the command. Their requests reach the loop through [`Steering`].

mod access;
mod grpc;
mod history;
mod rest;
mod schema;
mod service;
mod stage;
mod state;
mod steering;
mod streams;
mod translate;

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::middleware::from_fn;
use axum::serve::ListenerExt;
use service::Service;
pub use steering::Steering;
use streams::Streams;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use translate::Translator;

use crate::error::{Error, Result};
use crate::event::{Event, Queue, Reporter};
use crate::mutex::lock;

/// A client that has stalled must not keep devloop alive.
const LAST_EVENTS: Duration = Duration::from_secs(2);

/// A port of 0 is any free one.
pub struct Options {
    pub grpc_port: Option<u16>,
    pub http_port: Option<u16>,
    pub event_log: Option<PathBuf>,
    pub last_log: Option<PathBuf>,
    /// The command is `dev` or `debug`.
    pub has_loop: bool,
}

pub struct Server {
    service: Service,
    reporter: Reporter,
    queue: Arc<Queue>,
    listeners: JoinSet<std::io::Result<()>>,
    closing: CancellationToken,
}

impl Server {
    pub async fn start(options: &Options, reporter: &Reporter) -> Result<Self> {
        let streams = Streams::open(options.event_log.as_deref(), options.last_log.as_deref())?;
        let (status, queue) = reporter.subscribe();
        let service = Service {
            histories: streams.histories.clone(),
            translator: Arc::new(Translator::new(streams, status, options.has_loop).into()),
            steering: (options.has_loop.then(Steering::for_loop)).unwrap_or_default(),
            connected: CancellationToken::new(),
        };
        read_events(queue.clone(), service.translator.clone());
        let mut server = Self {
            service: service.clone(),
            reporter: reporter.clone(),
            queue,
            listeners: JoinSet::new(),
            closing: CancellationToken::new(),
        };
        if let Some(port) = options.grpc_port {
            let routes = grpc::routes(service.clone());
            server.listen("gRPC", port, routes).await?;
        }
        if let Some(port) = options.http_port {
            server.listen("HTTP", port, rest::routes(service)).await?;
        }
        Ok(server)
    }

    async fn listen(&mut self, protocol: &str, port: u16, routes: Router) -> Result<()> {
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = bound.map_err(|error| {
            let text = format!("the {protocol} API cannot have port {port}: {error}");
            Error::new(text).hint("choose another, or 0 for any free one")
        })?;
        let line = format!("The {protocol} API is at {}", listener.local_addr()?);
        match port {
            // This goes to stderr, as the command may yet keep stdout for its result.
            0 => self.reporter.send(Event::Trace(line)),
            _ => tracing::info!("{line}"),
        }
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let server = axum::serve(listener, routes.layer(from_fn(access::refuse_pages)))
            .with_graceful_shutdown(self.closing.clone().cancelled_owned());
        self.listeners.spawn(server.into_future());
        Ok(())
    }

    pub fn steering(&self) -> &Steering {
        &self.service.steering
    }

    /// Tells clients how the command has ended. Each stream ends after its last event.
    pub async fn end(&self, outcome: &Result<()>) {
        let queue = self.queue.clone();
        let _ = tokio::task::spawn_blocking(move || queue.flush()).await;
        let failures = lock(&self.service.translator).end(outcome);
        failures.into_iter().for_each(|it| self.reporter.warn(it));
    }

    /// Cancelled once a client has opened the events of version 2.
    pub fn connected(&self) -> &CancellationToken {
        &self.service.connected
    }

    pub async fn close(self) {
        self.closing.cancel();
        let _ = tokio::time::timeout(LAST_EVENTS, self.listeners.join_all()).await;
    }
}

fn read_events(queue: Arc<Queue>, translator: Arc<Mutex<Translator>>) {
    std::thread::spawn(move || {
        loop {
            queue.read(|events| events.iter().for_each(|it| lock(&translator).take(it)));
        }
    });
}
