//! Lets others see and steer a running `dev`.
//!
//! A [`Handle`] reads the status and sends commands. [`routes`] offers it as JSON over HTTP, which
//! the [`Socket`] serves to other terminals. A [`Record`] tells them where that is. The [`Page`] serves
//! the same routes to a browser. [`ide`] is Skaffold's API, for its clients.

mod client;
mod handle;
pub mod ide;
mod page;
mod record;
mod routes;
mod socket;

pub use client::Client;
pub use handle::{Answer, Handle};
pub use page::Page;
pub use record::Record;
pub use routes::routes;
pub use socket::Socket;
