//! A build's Dockerfile and ignore file, and what a builder gets if it would misread them.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io::{BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::docker_text::DockerText;
use crate::build::files::{Ignore, Links, Pattern, Precedence, Tree, relative};
use crate::error::{Error, Result};
use crate::location::Location;

const IGNORE_FILE: &str = ".dockerignore";
/// Where a Dockerfile goes in an archive that does not hold it anyway.
const ADDED_DOCKERFILE: &str = ".devloop.Dockerfile";

pub struct DockerFiles {
    context: PathBuf,
    pub dockerfile: DockerText,
    ignore_file: Option<DockerText>,
    pub ignore: Ignore,
}

impl DockerFiles {
    /// The ignore files that may apply, from the strongest.
    pub fn ignore_paths(dockerfile: &Path, context: &Path) -> [PathBuf; 2] {
        let beside = dockerfile.with_added_extension("dockerignore");
        [beside, context.join(IGNORE_FILE)]
    }

    pub fn read(dockerfile: DockerText, context: &Path) -> Result<Self> {
        let candidates = Self::ignore_paths(&dockerfile.path, context);
        let found = candidates.iter().find(|file| file.is_file());
        let ignore_file = found.map(|file| DockerText::read(file)).transpose()?;
        let ignore = match &ignore_file {
            Some(file) => Ignore::dockerignore(&file.text(), &Location::of_file(&file.path))?,
            None => Ignore::default(),
        };
        Ok(Self {
            context: context.to_owned(),
            dockerfile,
            ignore_file,
            ignore,
        })
    }

    pub fn warnings(&self, are_converted: bool) -> Vec<Error> {
        let of = |file: &DockerText, is_dockerfile| {
            (file.warning(are_converted)).or_else(|| file.stray_line_end(is_dockerfile))
        };
        let of_ignore_file = self.ignore_file.as_ref().and_then(|file| of(file, false));
        let all = [of(&self.dockerfile, true), of_ignore_file];
        all.into_iter().flatten().collect()
    }

    pub fn need_converting(&self) -> bool {
        let mut files = self.ignore_file.iter().chain([&self.dockerfile]);
        files.any(|file| file.flaw.is_some())
    }

    /// The classic builder knows nothing of an ignore file that belongs to one Dockerfile.
    pub fn has_own_ignore_file(&self) -> bool {
        let usual = self.context.join(IGNORE_FILE);
        self.ignore_file.as_ref().is_some_and(|it| it.path != usual)
    }

    /// Whether the classic builder, left to itself, would take other files than BuildKit.
    pub fn need_archive(&self) -> bool {
        self.need_converting()
            || self.has_own_ignore_file()
            || self.ignore.defeats_classic_builder()
    }

    /// Writes both files for BuildKit, and gives the Dockerfile's path.
    pub fn write_converted(&self, folder: &Path) -> Result<PathBuf> {
        let dockerfile = folder.join("Dockerfile");
        fs_err::write(&dockerfile, &self.dockerfile.bytes)?;
        if let Some(file) = &self.ignore_file {
            let [beside, _] = Self::ignore_paths(&dockerfile, folder);
            fs_err::write(beside, &file.bytes)?;
        }
        Ok(dockerfile)
    }

    /// The context as BuildKit would get it, in a tar file, and the Dockerfile's name in that.
    pub fn archive(&self) -> Result<(File, String)> {
        let ignore = Arc::new(self.ignore.clone().with(Precedence::KeptByBoth));
        let everything = vec![Pattern::literal("")];
        let tree = Tree::new(&self.context, everything, ignore, Links::Context);
        let mut entries = BTreeMap::new();
        tree.walk(|path, metadata| {
            let name = relative(&path, &self.context);
            let is_plain = metadata.is_file() || metadata.is_dir();
            if is_plain || (metadata.is_symlink() && tree.holds(&name)) {
                entries.insert(PathBuf::from(name), (path, metadata));
            }
        })?;

        let mut archive = tar::Builder::new(BufWriter::new(tempfile::tempfile()?));
        archive.follow_symlinks(false);
        archive.sparse(false);
        let mut name = relative(&self.dockerfile.path, &self.context);
        let is_file = |(_, metadata): &(PathBuf, Metadata)| metadata.is_file();
        // The engine reads the archive's ignore file, and drops it and the Dockerfile if it lists them.
        let has_other_rules =
            self.has_own_ignore_file() && entries.contains_key(Path::new(IGNORE_FILE));
        let is_included = entries.get(Path::new(&name)).is_some_and(is_file);
        if !is_included || has_other_rules || self.dockerfile.flaw.is_some() {
            name = ADDED_DOCKERFILE.to_owned();
            let mut list = Vec::new();
            if let Some((path, _)) = entries.remove(Path::new(IGNORE_FILE)) {
                list = fs_err::read(path)?;
                list.extend(b"\n!");
            }
            writeln!(list, "{IGNORE_FILE}\n{name}")?;
            append(&mut archive, IGNORE_FILE, &list)?;
            append(&mut archive, &name, &self.dockerfile.bytes)?;
        }
        for (name, (path, _)) in &entries {
            let added = archive.append_path_with_name(path, name);
            added
                .map_err(|error| Error::new(format!("cannot read {}: {error}", path.display())))?;
        }
        let file = archive.into_inner()?.into_inner();
        let mut file = file.map_err(|error| error.into_error())?;
        file.rewind()?;
        Ok((file, name))
    }
}

fn append(archive: &mut tar::Builder<impl Write>, name: &str, bytes: &[u8]) -> Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_size(bytes.len() as u64);
    header.set_mode(0o644);
    Ok(archive.append_data(&mut header, name, bytes)?)
}
