//! The watcher on a real file system, with each trigger.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::*;
use crate::event::Event;

const TRIGGERS: [Trigger; 2] = [Trigger::Notify, Trigger::Polling(Duration::from_millis(20))];

struct Scene {
    folder: tempfile::TempDir,
    watcher: Watcher,
}

impl Scene {
    fn new(watcher: Watcher, files: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let scene = Self { folder, watcher };
        files.iter().for_each(|file| scene.write(file, "old"));
        scene
    }

    /// Inputs that end in `/` are trees, which leave out anything called `ignored`.
    /// Only the tree `linking/` follows links to folders.
    async fn following(trigger: Trigger, files: &[&str], inputs: &[&str]) -> Self {
        let mut scene = Self::new(Watcher::new(trigger, &Reporter::default()), files);
        scene.follow(inputs, later()).await;
        scene
    }

    async fn follow(&mut self, inputs: &[&str], read_since: SystemTime) {
        let input = |name: &&str| match name.strip_suffix('/') {
            None => Input::File(self.path(name)),
            Some(root) => Input::Tree {
                root: self.path(root),
                filter: Arc::new(|path, _| !path.ends_with("ignored")),
                follows_links: root == "linking",
            },
        };
        let inputs: Vec<_> = inputs.iter().map(input).collect();
        self.watcher.follow(&inputs, read_since);
        self.watcher.followed().await;
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    /// Waits until these have been reported, and fails on any other.
    async fn reports(&mut self, names: &[&str]) {
        let expected: BTreeSet<_> = names.iter().map(|name| self.path(name)).collect();
        let mut seen = BTreeSet::new();
        while seen != expected {
            let next = tokio::time::timeout(Duration::from_secs(20), self.watcher.changes());
            let Ok(batch) = next.await else {
                panic!("waited for {names:?}, and saw {seen:?}");
            };
            seen.extend(batch);
            assert!(seen.is_subset(&expected), "{seen:?} is not {names:?}");
        }
    }
}

/// A time since which nothing has changed.
fn later() -> SystemTime {
    SystemTime::now() + Duration::from_secs(60)
}

#[tokio::test]
async fn every_way_of_saving_is_seen_and_the_watch_survives_it() {
    for trigger in TRIGGERS {
        let mut scene = Scene::following(trigger, &["a", "other"], &["a"]).await;
        scene.write("other", "not followed");
        scene.write("a", "in place");
        scene.reports(&["a"]).await;
        scene.write("new", "renamed over");
        scene.rename("new", "a");
        scene.reports(&["a"]).await;
        scene.rename("a", "a~");
        scene.write("a", "after moving aside");
        scene.reports(&["a"]).await;
        fs::remove_file(scene.path("a")).unwrap();
        scene.reports(&["a"]).await;
        scene.write("a", "back");
        scene.reports(&["a"]).await;
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_file_is_not_reported_until_its_writer_closes_it() {
    let mut scene = Scene::following(Trigger::Notify, &["a", "b"], &["a", "b"]).await;
    let mut writer = fs::File::create(scene.path("a")).unwrap();
    scene.write("b", "a later save, which shows that the first was seen");
    scene.reports(&["b"]).await;
    writer.write_all(b"at last").unwrap();
    drop(writer);
    scene.reports(&["a"]).await;
}

#[tokio::test]
async fn folders_may_appear_move_and_be_replaced() {
    for trigger in TRIGGERS {
        let mut scene = Scene::following(trigger, &["src/a"], &["src/"]).await;
        scene.write("src/new/deep/b", "new");
        scene.reports(&["src/new/deep/b"]).await;
        scene.rename("src/new", "src/moved");
        scene.reports(&["src/new/deep/b", "src/moved/deep/b"]).await;
        scene.write("src/moved/deep/b", "edited");
        scene.reports(&["src/moved/deep/b"]).await;
        fs::remove_dir_all(scene.path("src")).unwrap();
        scene.write("src/moved/c", "new");
        (scene.reports(&["src/a", "src/moved/deep/b", "src/moved/c"])).await;
        scene.write("src/moved/c", "edited");
        scene.reports(&["src/moved/c"]).await;
    }
}

#[tokio::test]
async fn inputs_need_not_exist_and_folders_above_them_may_be_swapped() {
    for trigger in TRIGGERS {
        let inputs = ["config", "k8s/base/a", "later/src/"];
        let mut scene = Scene::following(trigger, &["config"], &inputs).await;
        scene.write("k8s/base/a", "new");
        scene.write("later/src/b", "new");
        scene.reports(&["k8s/base/a", "later/src/b"]).await;
        scene.write("next/base/a", "swapped in");
        scene.rename("k8s", "previous");
        scene.rename("next", "k8s");
        scene.reports(&["k8s/base/a"]).await;
        scene.write("k8s/base/a", "edited");
        scene.reports(&["k8s/base/a"]).await;
    }
}

#[cfg(unix)]
#[tokio::test]
async fn links_are_followed_to_their_files_and_loops_do_no_harm() {
    for trigger in TRIGGERS {
        let mut scene = Scene::following(trigger, &["v1/a", "v2/a", "src/b"], &[]).await;
        let link = |scene: &Scene, target, name| {
            std::os::unix::fs::symlink(target, scene.path(name)).unwrap();
        };
        link(&scene, "v1", "current");
        link(&scene, "../current/a", "src/link");
        link(&scene, "loop", "src/loop");
        link(&scene, "..", "src/up");
        scene.follow(&["src/", "src/../current/a"], later()).await;
        let both = ["src/link", "src/../current/a"];
        scene.write("v1/a", "edited");
        scene.reports(&both).await;
        link(&scene, "v2", "next");
        scene.rename("next", "current");
        scene.reports(&both).await;
        scene.write("v2/a", "edited");
        scene.reports(&both).await;
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_linked_folder_may_be_edited_repointed_removed_and_made_later() {
    for trigger in TRIGGERS {
        let mut scene = Scene::following(trigger, &["v1/deep/a", "v2/b", "linking/c"], &[]).await;
        let link = |scene: &Scene, target, name| {
            std::os::unix::fs::symlink(target, scene.path(name)).unwrap();
        };
        link(&scene, "../v1", "linking/shared");
        link(&scene, "../linking", "v1/loop");
        link(&scene, "../v2", "linking/ignored");
        scene.follow(&["linking/"], later()).await;
        scene.write("v2/b", "behind a link that is filtered out");
        scene.write("v1/deep/a", "edited");
        scene.reports(&["linking/shared/deep/a"]).await;
        link(&scene, "../v2", "next");
        scene.rename("next", "linking/shared");
        scene
            .reports(&["linking/shared/deep/a", "linking/shared/b"])
            .await;
        scene.write("v1/deep/a", "no longer linked");
        scene.write("v2/new", "new");
        scene.reports(&["linking/shared/new"]).await;
        // While the link dangles, it counts as a file.
        scene.rename("v2", "elsewhere");
        scene
            .reports(&["linking/shared", "linking/shared/b", "linking/shared/new"])
            .await;
        scene.write("v2/again", "new");
        scene
            .reports(&["linking/shared", "linking/shared/again"])
            .await;
        fs::remove_file(scene.path("linking/shared")).unwrap();
        scene.reports(&["linking/shared/again"]).await;
    }
}

#[tokio::test]
async fn any_folder_above_a_context_outside_the_project_may_be_replaced() {
    for trigger in TRIGGERS {
        for swapped in ["repo/app", "repo"] {
            let files = ["repo/app/src/a", "next/repo/app/src/a", "project/config"];
            let inputs = ["project/config", "repo/app/src/"];
            let mut scene = Scene::following(trigger, &files, &inputs).await;
            scene.rename(swapped, "previous");
            scene.rename(&format!("next/{swapped}"), swapped);
            scene.reports(&["repo/app/src/a"]).await;
            scene.write("repo/app/src/b", "new");
            scene.reports(&["repo/app/src/b"]).await;
        }
    }
}

#[tokio::test]
async fn editor_files_reads_and_filtered_paths_are_not_changes() {
    for trigger in TRIGGERS {
        let mut scene = Scene::following(trigger, &["src/a", "src/b"], &["src/"]).await;
        for name in [
            ".a.swp",
            "a~",
            ".#a",
            "#a#",
            "4913",
            ".git/index",
            "ignored/x",
        ] {
            scene.write(&format!("src/{name}"), "x");
        }
        fs::read(scene.path("src/b")).unwrap();
        scene.write("src/a", "edited");
        scene.reports(&["src/a"]).await;
    }
}

#[tokio::test]
async fn an_edit_between_reading_and_following_is_not_lost() {
    for trigger in TRIGGERS {
        let mut scene = Scene::following(trigger, &["a", "b", "src/c", "src/d"], &[]).await;
        let read_since = SystemTime::now();
        scene.write("a", "edited");
        scene.write("src/c", "edited");
        fs::remove_file(scene.path("b")).unwrap();
        fs::remove_file(scene.path("src/d")).unwrap();
        scene.follow(&["a", "b", "src/"], read_since).await;
        scene.reports(&["a", "b", "src", "src/c"]).await;
    }
}

#[tokio::test]
async fn following_again_keeps_unreported_changes_and_drops_old_inputs() {
    for trigger in TRIGGERS {
        let mut scene = Scene::following(trigger, &["a", "src/b"], &["a", "src/"]).await;
        scene.write("src/new", "new");
        fs::remove_file(scene.path("src/b")).unwrap();
        scene.follow(&["src/"], later()).await;
        scene.write("a", "no longer followed");
        // A wait that is given up loses nothing.
        assert!(futures::FutureExt::now_or_never(scene.watcher.changes()).is_none());
        scene.reports(&["src/b", "src/new"]).await;
    }
}

/// Stands in for the system, whose limit a test may not lower. It sends no events.
#[derive(Clone, Default)]
struct Limited {
    limit: usize,
    watched: Arc<Mutex<BTreeSet<PathBuf>>>,
}

impl notify::Watcher for Limited {
    fn new<F: notify::EventHandler>(_: F, _: notify::Config) -> notify::Result<Self> {
        Ok(Self::default())
    }

    fn watch(&mut self, path: &Path, _: notify::RecursiveMode) -> notify::Result<()> {
        let mut watched = self.watched.lock().unwrap();
        if watched.len() == self.limit {
            return Err(notify::Error::new(notify::ErrorKind::MaxFilesWatch));
        }
        watched.insert(path.to_owned());
        Ok(())
    }

    fn unwatch(&mut self, path: &Path) -> notify::Result<()> {
        self.watched.lock().unwrap().remove(path);
        Ok(())
    }

    fn watched_paths(&self) -> notify::Result<Vec<notify::WatchedPath>> {
        Ok(Vec::new())
    }

    fn kind() -> WatcherKind {
        WatcherKind::NullWatcher
    }
}

fn limited(limit: usize, reporter: &Reporter) -> (Watcher, Limited) {
    limited_like(WatcherKind::Inotify, limit, reporter)
}

fn limited_like(kind: WatcherKind, limit: usize, reporter: &Reporter) -> (Watcher, Limited) {
    let system = Limited {
        limit,
        ..Limited::default()
    };
    let backend = |_| Ok(Box::new(system.clone()) as Backend);
    let watcher = Watcher::with_backend(Trigger::Notify, reporter, kind, backend);
    (watcher, system)
}

#[tokio::test]
async fn at_the_watch_limit_it_says_what_to_raise_and_goes_on() {
    for (system, setting) in [
        (WatcherKind::Inotify, "fs.inotify.max_user_watches"),
        (WatcherKind::Fsevent, "ulimit -n"),
    ] {
        let reporter = Reporter::default();
        let (_, events) = reporter.subscribe();
        let mut scene = Scene::new(
            limited_like(system, 1, &reporter).0,
            &["src/a/x", "src/b/x"],
        );
        scene.follow(&["src/"], later()).await;
        let events = events.take();
        let [Event::Warning(warning)] = &events[..] else {
            panic!("expected one warning: {events:?}");
        };
        assert!(format!("{warning:#}").contains(setting));
        scene.write("src/b/x", "edited");
        scene.reports(&["src/b/x"]).await;
    }
}

#[tokio::test]
async fn on_macos_and_windows_no_watch_is_inside_a_project() {
    for kind in [
        WatcherKind::Fsevent,
        WatcherKind::ReadDirectoryChangesWatcher,
    ] {
        let (watcher, system) = limited_like(kind, 21, &Reporter::default());
        let sources = (0..30).map(|it| format!("shop/web/{it}/deep/a"));
        let manifests: Vec<_> = (0..30).map(|it| format!("shop/k8s/{it}/a")).collect();
        let files: Vec<_> = sources.chain(manifests.clone()).collect();
        let mut scene = Scene::new(watcher, &Vec::from_iter(files.iter().map(String::as_str)));
        let mut inputs = vec!["shop/config", "shop/web/"];
        inputs.extend(manifests.iter().map(String::as_str));
        scene.follow(&inputs, later()).await;
        let shop = scene.path("shop").canonicalize().unwrap();
        assert_eq!(*system.watched.lock().unwrap(), [shop].into());
    }
}

/// On Linux, `notify` makes such a watch out of one for each folder.
#[tokio::test]
async fn a_watch_of_a_whole_tree_reports_only_what_is_followed() {
    let (reporter, backend) = (Reporter::default(), subscriptions::system_backend);
    let watcher = Watcher::with_backend(Trigger::Notify, &reporter, WatcherKind::Fsevent, backend);
    let files = ["shop/config", "shop/web/a/b/c", "shop/web/ignored/x"];
    let mut scene = Scene::new(watcher, &files);
    // The watch is first of `shop`, and then of `shop/web`.
    for inputs in [&["shop/config", "shop/web/"][..], &["shop/web/"]] {
        scene.follow(inputs, later()).await;
        for text in ["edited", "edited again"] {
            scene.write("shop/web/ignored/x", text);
            scene.write("shop/other", text);
            scene.write("next", text);
            scene.rename("next", "shop/web/a/b/c");
            scene.reports(&["shop/web/a/b/c"]).await;
        }
    }
    scene.rename("shop/web/a", "shop/web/z");
    scene.reports(&["shop/web/a/b/c", "shop/web/z/b/c"]).await;
}

#[tokio::test]
async fn a_filtered_folder_is_neither_entered_nor_watched() {
    let (watcher, system) = limited(100, &Reporter::default());
    let scene = Scene::new(watcher, &["src/a/x", "src/ignored/deep/x"]);
    let asked_inside = Arc::new(AtomicUsize::new(0));
    let (count, ignored) = (asked_inside.clone(), scene.path("src/ignored"));
    let filter: Filter = Arc::new(move |path, _| {
        count.fetch_add((path.parent() == Some(&ignored)).into(), Ordering::Relaxed);
        path != ignored
    });
    let root = scene.path("src");
    let tree = Input::Tree {
        root,
        filter,
        follows_links: false,
    };
    scene.watcher.follow(&[tree], later());
    scene.watcher.followed().await;
    let top = scene.folder.path().canonicalize().unwrap();
    let expected = [top.join("src"), top.join("src/a"), top];
    assert_eq!(*system.watched.lock().unwrap(), expected.into());
    assert_eq!(asked_inside.load(Ordering::Relaxed), 0);
}

#[tokio::test]
async fn an_overflow_of_events_finds_what_they_would_have_told() {
    let mut scene = Scene::new(limited(100, &Reporter::default()).0, &["src/a", "src/b"]);
    scene.follow(&["src/"], later()).await;
    // The second look at newly watched folders finds this one. After it, only events count.
    scene.write("src/b", "edited");
    scene.reports(&["src/b"]).await;
    scene.write("src/a", "edited");
    let overflow = notify::Event::new(notify::EventKind::Other);
    let overflow = Message::Event(Ok(overflow.set_flag(notify::event::Flag::Rescan)));
    assert!(scene.watcher.worker.send(overflow).is_ok());
    scene.reports(&["src/a"]).await;
}
