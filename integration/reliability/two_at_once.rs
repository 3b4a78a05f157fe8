//! Two devloop processes on one project.

use super::shop::{RUN, Shop, config_map};

#[test]
fn the_first_dev_to_stop_leaves_the_seconds_objects_and_says_so() {
    let shop = Shop::new();
    let first = shop.dev();
    let mut second = shop.dev();
    first.stop().says("another");
    shop.expect_deployed("after the first stopped");
    shop.expect_edit_deployed(&mut second, "2");
    second.stop();
    shop.expect_deleted("after both stopped");
}

#[test]
fn a_second_dev_says_that_it_takes_over_and_the_first_recovers_from_its_cleanup() {
    let shop = Shop::new();
    let mut first = shop.dev();
    shop.dev().stop().says("another");
    shop.set("2");
    first.wait_for(super::shop::IDLE);
    shop.expect_deployed("after the first one's next edit");
    first.stop();
    shop.expect_deleted("after both stopped");
}

#[test]
fn simultaneous_runs_all_succeed_and_one_delete_removes_their_work() {
    let shop = Shop::new();
    let many: String = (0..20)
        .map(|number| config_map(&format!("many-{number}"), "1"))
        .collect();
    shop.write("k8s/many.yaml", many);
    for _ in 0..2 {
        for run in [shop.start(RUN), shop.start(RUN), shop.start(RUN)] {
            run.finish().succeeds();
        }
        assert!(shop.exists("configmap/many-19"));
        shop.devloop("delete").succeeds();
        shop.expect_deleted("after three runs at once");
    }
}
