//! Keeps log lines in a private temporary file, so that they cost almost no memory.
//!
//! The file is a fixed number of blocks, each with the lines of one origin. When all are in use,
//! the origin that has most gives up its oldest. So a flood pushes out only its own lines.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use bytes::Buf;
use jiff::Timestamp;

use super::{LogSource, Task};
use crate::manifest::ObjectId;

const BLOCK_BYTES: usize = 32 << 10;
const BLOCKS: usize = 2048;
const LONGEST_LINE: usize = 16 << 10;
const LONGEST_SOURCE: usize = 512;
/// A cursor, a time and two lengths.
const HEADER_BYTES: usize = 20;
const PAGE_LINES: usize = 5000;
const PAGE_BYTES: usize = 256 << 10;

/// What lines are grouped by.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Origin {
    Workload(Arc<ObjectId>),
    Task(Task),
    Hooks,
}

impl Origin {
    pub fn of(source: &LogSource) -> Self {
        match source {
            LogSource::Task(task) => Self::Task(task.clone()),
            LogSource::Container {
                workload: Some(id), ..
            } => Self::Workload(id.clone()),
            LogSource::Container { .. } | LogSource::Hook => Self::Hooks,
        }
    }
}

pub struct StoredLine {
    /// Counts all lines, from 1.
    pub cursor: u64,
    pub time: Timestamp,
    pub origin: Arc<Origin>,
    /// `pod/container`, or empty if no container printed it.
    pub container: String,
    pub text: String,
}

/// Which lines to read. A page never has more than a few thousand.
#[derive(Debug, Clone, Copy, Default)]
pub struct LogRange {
    pub after: u64,
    /// If it is given, the page has the newest lines before it, in place of the oldest.
    pub before: Option<u64>,
    pub since: Option<Timestamp>,
    pub limit: Option<usize>,
}

#[derive(Default)]
pub struct LogPage {
    /// Oldest first.
    pub lines: Vec<StoredLine>,
    /// The `after` of the page that follows.
    pub next: u64,
    /// The range has lines that did not fit.
    pub has_more: bool,
    /// Lines of the range have been pushed out.
    pub has_gap: bool,
}

pub struct LogStore {
    file: File,
    streams: HashMap<Arc<Origin>, Stream>,
    blocks_used: usize,
    last_cursor: u64,
    /// The lines that go next at `unwritten_at`, gathered to save system calls.
    unwritten: Vec<u8>,
    unwritten_at: usize,
}

#[derive(Default)]
struct Stream {
    blocks: VecDeque<Block>,
    last_lost: u64,
}

#[derive(Clone, Copy)]
struct Block {
    start: usize,
    length: usize,
    first: u64,
    last: u64,
    last_time: Timestamp,
}

impl LogStore {
    /// The file has no name, so it goes with the process however that ends.
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            file: tempfile::tempfile()?,
            streams: HashMap::new(),
            blocks_used: 0,
            last_cursor: 0,
            unwritten: Vec::new(),
            unwritten_at: 0,
        })
    }

    pub fn push(&mut self, source: &LogSource, text: &str, time: Timestamp) {
        let container = match source {
            LogSource::Container { pod, container, .. } => format!("{pod}/{container}"),
            _ => String::new(),
        };
        let container = &container[..container.floor_char_boundary(LONGEST_SOURCE)];
        let text = &text[..text.floor_char_boundary(LONGEST_LINE)];
        let length = HEADER_BYTES + container.len() + text.len();
        self.last_cursor += 1;
        let position = self.reserve(Origin::of(source), length, time);
        if position != self.unwritten_at + self.unwritten.len()
            || position.is_multiple_of(BLOCK_BYTES)
        {
            self.flush();
            self.unwritten_at = position;
        }
        let record = [
            &self.last_cursor.to_be_bytes()[..],
            &time.as_microsecond().to_be_bytes(),
            &(container.len() as u16).to_be_bytes(),
            &(text.len() as u16).to_be_bytes(),
            container.as_bytes(),
            text.as_bytes(),
        ];
        for part in record {
            self.unwritten.extend_from_slice(part);
        }
    }

    /// Returns the place in the file for the line that has the last cursor.
    fn reserve(&mut self, origin: Origin, length: usize, time: Timestamp) -> usize {
        let stream = self.streams.get_mut(&origin);
        let open = stream.and_then(|stream| stream.blocks.back_mut());
        if let Some(block) = open.filter(|block| block.length + length <= BLOCK_BYTES) {
            (block.last, block.last_time) = (self.last_cursor, time);
            block.length += length;
            return block.start + block.length - length;
        }
        let block = Block {
            start: self.free_block(),
            length,
            first: self.last_cursor,
            last: self.last_cursor,
            last_time: time,
        };
        let stream = self.streams.entry(origin.into()).or_default();
        stream.blocks.push_back(block);
        block.start
    }

    fn free_block(&mut self) -> usize {
        if self.blocks_used < BLOCKS {
            self.blocks_used += 1;
            return (self.blocks_used - 1) * BLOCK_BYTES;
        }
        let largest = self.streams.values_mut().max_by_key(|it| it.blocks.len());
        let freed = largest.and_then(|stream| {
            let block = stream.blocks.pop_front()?;
            stream.last_lost = block.last;
            Some(block.start)
        });
        freed.unwrap_or_default()
    }

    /// On a full disk the lines are lost, and so is whatever follows them in their block.
    fn flush(&mut self) {
        if self.unwritten.is_empty() {
            return;
        }
        let sought = self.file.seek(SeekFrom::Start(self.unwritten_at as u64));
        if let Err(error) = sought.and_then(|_| self.file.write_all(&self.unwritten)) {
            tracing::debug!("cannot keep log lines: {error}");
        }
        self.unwritten.clear();
    }

    pub fn read(&mut self, range: LogRange, is_wanted: impl Fn(&Origin) -> bool) -> LogPage {
        self.flush();
        let before = range.before.unwrap_or(u64::MAX);
        let since = range.since.unwrap_or(Timestamp::MIN);
        // A page holds the lines of the lowest ranks.
        let rank = |cursor: u64| range.before.map_or(cursor, |_| !cursor);
        let best_rank = |block: &Block| rank(block.first).min(rank(block.last));
        let (mut blocks, mut has_gap) = (Vec::new(), false);
        for (origin, stream) in self.streams.iter().filter(|(origin, _)| is_wanted(origin)) {
            has_gap |= stream.last_lost > range.after;
            let overlaps =
                |it: &&Block| it.last > range.after && it.first < before && it.last_time >= since;
            blocks.extend(stream.blocks.iter().filter(overlaps).map(|it| (origin, it)));
        }
        blocks.sort_by_key(|(_, block)| best_rank(block));

        let limit = range.limit.unwrap_or(PAGE_LINES).clamp(1, PAGE_LINES);
        let (mut lines, mut bytes, mut left_out) = (BTreeMap::new(), 0, None);
        for (origin, block) in blocks {
            let fits = |rank: u64| left_out.is_none_or(|left_out| rank < left_out);
            if !fits(best_rank(block)) {
                break;
            }
            let content = read_block(&self.file, block).unwrap_or_default();
            let is_in_range = |cursor: u64, time: Timestamp| {
                cursor > range.after && cursor < before && time >= since && fits(rank(cursor))
            };
            for line in parse(&content, block, origin, is_in_range) {
                bytes += line.text.len();
                lines.insert(rank(line.cursor), line);
            }
            while (lines.len() > limit || bytes > PAGE_BYTES)
                && let Some((rank, line)) = lines.pop_last()
            {
                bytes -= line.text.len();
                left_out = Some(rank);
            }
        }
        let mut lines: Vec<_> = lines.into_values().collect();
        lines.sort_by_key(|line| line.cursor);
        let is_cut_short = left_out.is_some() && range.before.is_none();
        let last = lines.last().filter(|_| is_cut_short);
        LogPage {
            next: last.map_or(self.last_cursor, |line| line.cursor),
            has_more: left_out.is_some(),
            has_gap,
            lines,
        }
    }
}

fn read_block(mut file: &File, block: &Block) -> io::Result<Vec<u8>> {
    let mut content = vec![0; block.length];
    file.seek(SeekFrom::Start(block.start as u64))?;
    file.read_exact(&mut content)?;
    Ok(content)
}

/// Stops at the first record that cannot be the block's own.
fn parse(
    mut content: &[u8],
    block: &Block,
    origin: &Arc<Origin>,
    is_wanted: impl Fn(u64, Timestamp) -> bool,
) -> Vec<StoredLine> {
    let mut lines = Vec::new();
    while content.len() >= HEADER_BYTES {
        let cursor = content.get_u64();
        let time = Timestamp::from_microsecond(content.get_i64()).unwrap_or_default();
        let lengths = [content.get_u16(), content.get_u16()].map(usize::from);
        let is_own = (block.first..=block.last).contains(&cursor);
        let Some(texts) = content
            .split_off(..lengths[0] + lengths[1])
            .filter(|_| is_own)
        else {
            break;
        };
        if is_wanted(cursor, time) {
            let (container, text) = texts.split_at(lengths[0]);
            lines.push(StoredLine {
                cursor,
                time,
                origin: origin.clone(),
                container: String::from_utf8_lossy(container).into(),
                text: String::from_utf8_lossy(text).into(),
            });
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build(name: &str) -> LogSource {
        LogSource::Task(Task::Build(name.into()))
    }

    #[test]
    fn pages_give_every_line_once_and_in_order_from_either_end() {
        let mut store = LogStore::new().unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        for number in 1..=20_000 {
            let source = build(["a", "a", "b", "c"][random.usize(..4)]);
            let text = format!("{number} {}", "é".repeat(random.usize(..100)));
            store.push(&source, &text, Timestamp::now());
        }
        let number = |line: &StoredLine| line.text.split(' ').next().unwrap().parse().unwrap();
        for before in [None, Some(u64::MAX)] {
            let mut range = LogRange {
                before,
                ..LogRange::default()
            };
            let mut pages: Vec<Vec<u64>> = Vec::new();
            loop {
                let page = store.read(range, |_| true);
                let place = before.map_or(pages.len(), |_| 0);
                pages.insert(place, page.lines.iter().map(number).collect());
                match before {
                    _ if !page.has_more => break,
                    None => range.after = page.next,
                    Some(_) => range.before = Some(page.lines[0].cursor),
                }
            }
            assert_eq!(pages.concat(), Vec::from_iter(1..=20_000));
        }
    }

    #[test]
    fn a_flood_pushes_out_only_its_own_lines_and_the_file_stops_growing() {
        let mut store = LogStore::new().unwrap();
        store.push(&build("quiet"), "first", Timestamp::now());
        let long = "x".repeat(LONGEST_LINE * 2);
        for _ in 0..BLOCKS + 100 {
            store.push(&build("loud"), &long, Timestamp::now());
        }
        let mut read = |name: &str| {
            let origin = Origin::of(&build(name));
            store.read(LogRange::default(), |other| *other == origin)
        };
        let (quiet, loud) = (read("quiet"), read("loud"));
        assert_eq!((&*quiet.lines[0].text, quiet.has_gap), ("first", false));
        assert_eq!(
            (loud.lines[0].text.len(), loud.has_gap),
            (LONGEST_LINE, true)
        );
        assert!(store.file.metadata().unwrap().len() <= (BLOCKS * BLOCK_BYTES) as u64);
    }
}
