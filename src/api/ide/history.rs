//! The messages of one stream, for clients that come late or read slowly.
//!
//! Each client has only a position here, so one that stalls costs nothing. When the history is
//! full the oldest messages go, and a flood of log lines pushes out no other event.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use futures::{Stream, stream};
use tokio::sync::watch;

/// For log lines, and as much again for other events.
const MOST_BYTES: usize = 4 << 20;
/// About what the allocator and the queue take for each message.
const OVERHEAD: usize = 64;

#[derive(Clone, Default)]
pub struct History(Arc<watch::Sender<Kept>>);

#[derive(Default)]
struct Kept {
    events: Messages,
    lines: Messages,
    next: u64,
    /// Where a new client starts.
    start: u64,
    /// The position after the newest message that was dropped.
    dropped_until: u64,
    is_closed: bool,
}

#[derive(Default)]
struct Messages {
    by_position: VecDeque<(u64, Bytes)>,
    bytes: usize,
}

#[derive(Debug, PartialEq)]
pub enum Item {
    Message(Bytes),
    /// Messages that this client has not read are gone.
    Gap,
}

impl History {
    pub fn push(&self, message: Bytes, is_line: bool) {
        self.0.send_modify(|kept| {
            let messages = if is_line {
                &mut kept.lines
            } else {
                &mut kept.events
            };
            messages.bytes += message.len() + OVERHEAD;
            messages.by_position.push_back((kept.next, message));
            kept.next += 1;
            while messages.bytes > MOST_BYTES
                && let Some((position, oldest)) = messages.by_position.pop_front()
            {
                messages.bytes -= oldest.len() + OVERHEAD;
                kept.dropped_until = kept.dropped_until.max(position + 1);
            }
        });
    }

    /// Clients that connect from now on get none of the messages so far.
    pub fn start_over(&self) {
        self.0.send_modify(|kept| kept.start = kept.next);
    }

    /// Each stream ends once it has given the last message.
    pub fn close(&self) {
        self.0.send_modify(|kept| kept.is_closed = true);
    }

    pub fn follow(&self) -> impl Stream<Item = Item> + Send + use<> {
        let changes = self.0.subscribe();
        let start = changes.borrow().start;
        let reader = Reader {
            next: start,
            told_until: start,
        };
        stream::unfold((changes, reader), |(mut changes, mut reader)| async move {
            loop {
                let (item, is_closed) = {
                    let kept = changes.borrow_and_update();
                    (reader.read(&kept), kept.is_closed)
                };
                match item {
                    Some(item) => return Some((item, (changes, reader))),
                    None if is_closed => return None,
                    None => changes.changed().await.ok()?,
                }
            }
        })
    }
}

struct Reader {
    next: u64,
    told_until: u64,
}

impl Reader {
    fn read(&mut self, kept: &Kept) -> Option<Item> {
        let first_unread = |messages: &Messages| {
            let all = &messages.by_position;
            let index = all.partition_point(|(position, _)| *position < self.next);
            all.get(index).cloned()
        };
        let unread = [&kept.events, &kept.lines].map(first_unread);
        let (position, message) = unread.into_iter().flatten().min_by_key(|it| it.0)?;
        if position > self.next && self.told_until <= self.next {
            self.told_until = kept.dropped_until;
            return Some(Item::Gap);
        }
        self.next = position + 1;
        Some(Item::Message(message))
    }
}

#[cfg(test)]
mod tests {
    use futures::StreamExt;

    use super::*;

    #[tokio::test]
    async fn a_flood_of_lines_costs_a_stalled_client_no_other_event() {
        let history = History::default();
        let stalled = history.follow();
        let line = Bytes::from(vec![b'x'; MOST_BYTES / 2 - OVERHEAD]);
        for event in ["first", "second"] {
            history.push(event.into(), false);
            (0..5).for_each(|_| history.push(line.clone(), true));
        }
        history.close();
        let event = |text: &'static str| Item::Message(text.into());
        let line = || Item::Message(line.clone());
        let expected = [event("first"), Item::Gap, event("second"), line(), line()];
        assert!(stalled.collect::<Vec<_>>().await == expected);
    }

    #[tokio::test]
    async fn starting_over_takes_nothing_from_a_connected_client() {
        let history = History::default();
        let early = history.follow();
        history.push("old".into(), true);
        history.start_over();
        history.push("new".into(), true);
        history.close();
        assert_eq!(early.count().await, 2);
        let late: Vec<_> = history.follow().collect().await;
        assert_eq!(late, [Item::Message("new".into())]);
    }
}
