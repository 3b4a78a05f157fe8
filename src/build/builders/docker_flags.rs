//! What a user's own flags for `docker build` say about the build's inputs.

#[derive(Clone, Copy, Default)]
pub struct CliFlags<'a>(pub &'a [String]);

/// What `--build-context` puts in place of a stage or an image.
#[derive(Debug, PartialEq)]
pub enum NamedContext<'a> {
    Folder(&'a str),
    Image(&'a str),
    /// An image in a folder.
    OciLayout(&'a str),
}

impl<'a> CliFlags<'a> {
    /// The values given as `--name value` or `--name=value`.
    pub fn values(self, names: &[&str]) -> Vec<&'a str> {
        let value = |(index, flag): (usize, &'a String)| match flag.split_once('=') {
            Some((name, value)) => names.contains(&name).then_some(value),
            None => (self.0.get(index + 1))
                .filter(|_| names.contains(&flag.as_str()))
                .map(String::as_str),
        };
        self.0.iter().enumerate().filter_map(value).collect()
    }

    pub fn is_on(self, switch: &str) -> bool {
        let mut given = self.0.iter().filter_map(|flag| flag.strip_prefix(switch));
        let last = given.rfind(|rest| rest.is_empty() || rest.starts_with('='));
        last.is_some_and(|rest| !matches!(&*rest.to_lowercase(), "=false" | "=f" | "=0"))
    }

    pub fn skips_cache(self) -> bool {
        self.is_on("--no-cache") || !self.values(&["--no-cache-filter"]).is_empty()
    }

    pub fn dockerfile(self) -> Option<&'a str> {
        self.values(&["--file", "-f"]).pop()
    }

    /// Those that are not downloaded.
    pub fn contexts(self) -> Vec<NamedContext<'a>> {
        let context = |pair: &'a str| {
            let (_, place) = pair.split_once('=')?;
            match place.split_once("://") {
                None => Some(NamedContext::Folder(place)),
                Some(("docker-image", image)) => Some(NamedContext::Image(image)),
                Some(("oci-layout", rest)) => Some(NamedContext::OciLayout(without_version(rest))),
                Some(_) => None,
            }
        };
        let pairs = self.values(&["--build-context"]);
        pairs.into_iter().filter_map(context).collect()
    }
}

fn without_version(place: &str) -> &str {
    let place = place.split_once("@sha256:").map_or(place, |(it, _)| it);
    match place.rsplit_once(':') {
        Some((folder, tag)) if !tag.contains(['/', '\\']) => folder,
        _ => place,
    }
}

#[cfg(test)]
mod tests {
    use super::NamedContext::*;
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(str::to_owned).collect()
    }

    #[test]
    fn the_last_word_on_the_cache_counts() {
        let cases = [
            ("--no-cache", true),
            ("--no-cache --no-cache=False", false),
            ("--no-cache-filter deps", true),
            ("--label=--no-cache", false),
        ];
        for (line, expected) in cases {
            assert_eq!(CliFlags(&words(line)).skips_cache(), expected, "{line}");
        }
    }

    #[test]
    fn named_contexts_are_folders_or_images() {
        let flags = words(
            "--build-context a=../lib --build-context=b=docker-image://base:1 \
             --build-context=c=oci-layout:///out/base:v1 --build-context=d=https://host.test/d.git",
        );
        assert_eq!(
            CliFlags(&flags).contexts(),
            [Folder("../lib"), Image("base:1"), OciLayout("/out/base")]
        );
    }
}
