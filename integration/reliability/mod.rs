//! What happens when things go wrong: faults, kills, bad connections, full disks and limits.

mod credentials;
mod faults;
mod gateways;
mod kills;
mod kubeconfig;
mod like_kubectl;
mod limits;
mod outages;
mod output;
mod proxy;
mod sandbox;
mod shop;
mod terminal;
mod two_at_once;
