//! Reads a large image's files by running the helper in it, which skips the layers that are known.

use std::sync::Arc;

use bytes::Bytes;

use super::tree::Tree;
use crate::build::Engine;
use crate::error::{Error, Result};
use crate::image::helper::{self, Entry, Kind};
use crate::program::Program;

/// Every path, with the content of no file.
pub async fn list(engine: &Engine, id: &str) -> Result<Tree> {
    run(engine, id, None).await
}

/// Gives `old` and the tree of the image `id`, each with the content that is needed to compare them.
/// Whatever `old` has not read yet is in the image `first`.
pub async fn compare(
    engine: &Engine,
    first: &str,
    old: &Arc<Tree>,
    id: &str,
) -> Result<(Arc<Tree>, Tree)> {
    let new = run(engine, id, Some(old)).await?;
    let may_be_same = |(path, entry): (&String, &Entry)| {
        let other = old.0.get(path).filter(|it| it.content.is_none());
        other.is_some_and(|it| it.stamp != entry.stamp && it.size == entry.size)
    };
    let mut old = old.clone();
    if new.0.iter().any(may_be_same) {
        let read = run(engine, first, Some(&new)).await?;
        for (path, entry) in &mut Arc::make_mut(&mut old).0 {
            if let Some(found) = read.0.get(path).filter(|_| entry.content.is_none()) {
                *entry = found.clone();
            }
        }
    }
    Ok((old, new))
}

/// Reads the content of each file that `known` does not have from the same layer.
async fn run(engine: &Engine, id: &str, known: Option<&Tree>) -> Result<Tree> {
    let stamps = known.iter().flat_map(|tree| tree.0.values());
    let mut stamps = Vec::from_iter(stamps.filter_map(|entry| entry.stamp));
    stamps.sort_unstable();
    let input = Vec::from_iter(stamps.into_iter().flat_map(u64::to_le_bytes));
    let command = if known.is_some() { "scan" } else { "list" };
    let printed = run_helper(engine, id, command, input).await?;

    let (mut tree, mut rest) = (Tree::default(), &printed[..]);
    while let Some((header, path, content)) = helper::read_message(&mut rest) {
        let is_read = header.kind != Kind::Listed;
        let same = known.and_then(|tree| tree.0.get(&path));
        let same = same.filter(|it| !is_read && it.stamp == Some(header.number));
        let entry = same.cloned().unwrap_or_else(|| Entry {
            kind: if is_read { header.kind } else { Kind::File },
            mode: header.mode,
            uid: header.uid,
            gid: header.gid,
            size: header.size,
            content: is_read.then(|| Bytes::copy_from_slice(content)),
            stamp: Some(header.number),
        });
        tree.insert(path, entry);
    }
    match rest.is_empty() && !printed.is_empty() {
        true => Ok(tree),
        false => Err(Error::new("the list of the image's files is cut short")),
    }
}

/// None of the image's own programs runs, so the helper is the one for the engine's processor.
async fn run_helper(engine: &Engine, id: &str, command: &str, input: Vec<u8>) -> Result<Vec<u8>> {
    let docker = async |words: &str| engine.docker().await.args(words.split(' '));
    let name = format!("devloop-scan-{:016x}", fastrand::u64(..));
    let _container = Container(Some(docker("rm --force --volumes").await.arg(&name)));
    let create = docker("create --rm --interactive --network=none --log-driver=none --user=0:0")
        .await
        .args(["--no-healthcheck", "--entrypoint", helper::PATH])
        .args(["--name", &name, id, command]);
    let version = docker("version --format={{.Server.Arch}}").await;
    let (_, architecture) = tokio::try_join!(create.text(), version.text())?;
    let archive = helper::archive(architecture.trim())
        .ok_or_else(|| Error::new("devloop has no helper for the engine's processor"))?;
    let copy = docker("cp -").await.arg(format!("{name}:/"));
    copy.input(archive).text().await?;
    let start = docker("start --attach --interactive").await.arg(&name);
    start.input(input).bytes().await
}

/// Removes a container that was never started, or whose scan was cancelled.
struct Container(Option<Program>);

impl Drop for Container {
    fn drop(&mut self) {
        if let Some(remove) = self.0.take() {
            tokio::spawn(remove.output());
        }
    }
}
