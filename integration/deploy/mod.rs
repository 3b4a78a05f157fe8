//! `run`, `dev`, `delete` and their relatives, against a real API server.

mod applying;
mod contexts;
mod deleting;
mod dev;
mod dev_pruning;
mod drift;
mod fields;
mod fixtures;
mod from_skaffold;
mod histories;
mod jobs;
mod order;
mod output;
mod plan;
mod pruning;
mod settings;
mod speed;
mod teams;
