//! Tells the files that are only copied into the image from those that a step may read or replace.

use super::stage::Stage;
use super::{CopySource, UNKNOWN};

/// What one instruction does to its stage's files.
#[derive(Debug, Clone, PartialEq)]
pub enum Write<Source = CopySource> {
    /// Copies from the context, just as the files are.
    Copy(Source),
    /// Puts something else at this path or below it.
    Below(String),
    /// Runs a program, which may read or write anything.
    Run,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Copies {
    /// The image's last instructions, which no program and no other stage sees the result of.
    pub last: Vec<Write>,
    /// Every other use of the context.
    pub read: Vec<CopySource>,
}

impl Default for Copies {
    /// Any file may be read.
    fn default() -> Self {
        Self {
            last: Vec::new(),
            read: vec![CopySource::whole_context()],
        }
    }
}

impl Write<usize> {
    pub fn below(path: String) -> Self {
        Self::Below(if path.contains(UNKNOWN) {
            "/".into()
        } else {
            path
        })
    }
}

impl Copies {
    /// `lineage` is the target and the stages that it starts from, the target first. `borrowed` are
    /// the stages that those copy or mount from, with all that they need.
    pub(super) fn of(stages: &[Stage], lineage: &[usize], borrowed: &[usize]) -> Self {
        let own = lineage.iter().take_while(|index| !borrowed.contains(index));
        let backwards = own.flat_map(|index| {
            let writes = stages[*index].writes.iter().rev();
            writes.map(|write| (*index, write))
        });
        let (mut last, mut plain) = (Vec::new(), Vec::new());
        for (stage, write) in backwards {
            last.push(match write {
                Write::Run => break,
                Write::Below(path) => Write::Below(path.clone()),
                Write::Copy(source) => {
                    plain.push((stage, *source));
                    Write::Copy(stages[stage].sources[*source].clone())
                }
            });
        }
        last.reverse();
        let mut read = Vec::new();
        for stage in lineage.iter().chain(borrowed) {
            let sources = stages[*stage].sources.iter().enumerate();
            let others = sources.filter(|(index, _)| !plain.contains(&(*stage, *index)));
            read.extend(others.map(|(_, source)| source.clone()));
        }
        Self { last, read }
    }

    /// `name` is a path in the context.
    pub fn is_read(&self, name: &str) -> bool {
        let mut patterns = self.read.iter().flat_map(CopySource::to_patterns);
        patterns.any(|pattern| pattern.covers(name))
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Dockerfile, Frontend};

    #[test]
    fn a_file_is_only_copied_if_no_program_and_no_other_stage_sees_it() {
        #[rustfmt::skip]
        let cases = [
            ("FROM scratch; RUN x; COPY f /; COPY --from=image /a /b", false),
            ("FROM scratch AS a; COPY f /; FROM a; ENV A=b", false),
            ("FROM scratch AS unused; COPY f /; RUN x; FROM scratch; COPY f /", false),
            ("FROM scratch; COPY f /; RUN x", true),
            ("FROM scratch; COPY f /; RUN x; COPY . /", true),
            ("FROM scratch AS a; COPY f /; FROM a; RUN x", true),
            ("FROM scratch; RUN --mount=source=f,target=/f x; COPY f /", true),
            ("FROM scratch; COPY f /; FROM scratch; COPY --from=0 /f /", true),
            ("FROM scratch AS a; COPY f /; FROM a AS b; RUN x; FROM a; COPY --from=b /o /", true),
            ("FROM scratch; COPY --parents f /", true),
            ("FROM unknown; COPY f /", true),
            ("# syntax=other; FROM scratch; COPY f /", true),
        ];
        for (text, is_read) in cases {
            let dockerfile = Dockerfile::parse(&text.replace("; ", "\n"));
            let (arguments, bases) = Default::default();
            let reading = dockerfile.read(&arguments, None, &bases, Frontend::BuildKit);
            assert_eq!(reading.copies.is_read("f"), is_read, "{text}");
        }
    }
}
