//! What happens when things go wrong: faults, kills, bad connections, full disks and limits.

mod credentials;
mod faults;
mod kills;
mod kubeconfig;
mod limits;
mod outages;
mod output;
mod proxy;
mod sandbox;
mod shop;
mod terminal;
mod tunnels;
mod two_at_once;
