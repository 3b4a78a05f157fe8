//! Logs, ports and sync while the way to the cluster breaks and comes back.

use crate::observe::outages::{assert_all_works, wait_for_news, write_ticker};
use crate::observe::world::{start_dev, with_real_node};
use crate::support::{Fault, eventually};

#[test]
#[ignore = "needs the real node"]
fn dropped_connections_and_expired_watches_lose_nothing() {
    let project = with_real_node();
    write_ticker(&project);
    let proxy = project.proxy();
    let mut dev = start_dev(&project, "");
    for _ in 0..3 {
        proxy.cut_connections();
        wait_for_news(&project, &mut dev);
    }
    let before = proxy.request_count();
    proxy.inject(|request| {
        Some(if request.is_watch() {
            Fault::ExpireWatch
        } else {
            Fault::Refuse(503)
        })
    });
    proxy.cut_connections();
    eventually("retries", || proxy.request_count() > before + 6);
    proxy.heal();
    assert_all_works(&project, dev);
}
