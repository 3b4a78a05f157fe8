//! What is followed after a deploy.

#[derive(clap::Args, Clone)]
pub struct ObserveFlags {}
