//! Remembers how far a log has been read, so that a reconnect loses no line and doubles none.
//!
//! The server can only resume at a whole second, and stamps from stdout and stderr may be a little
//! out of order. So reading resumes a second early, and as many lines are skipped as were
//! already shown from there on.

use jiff::Timestamp;

#[derive(Default)]
pub struct Cursor {
    /// The earliest and latest stamps shown.
    span: Option<(Timestamp, Timestamp)>,
    /// How many lines were shown from the second before the latest, and from the latest.
    shown: [u64; 2],
    /// How many lines are still to be skipped on this connection.
    repeats: u64,
    /// Stamps before this one are older than anything that was asked for.
    floor: Option<Timestamp>,
}

impl Cursor {
    /// Where a new connection must start, if any line has been shown.
    pub fn resume(&mut self) -> Option<Timestamp> {
        let (earliest, latest) = self.span?;
        self.repeats = self.shown.iter().sum();
        self.floor = Some(earliest);
        Timestamp::from_second(latest.as_second() - 1).ok()
    }

    /// Records a line. Returns false if it has been shown before.
    pub fn is_new(&mut self, stamp: Timestamp) -> bool {
        let (earliest, latest) = self.span.unwrap_or((stamp, stamp));
        if self.repeats > 0 && self.floor.is_some_and(|floor| stamp < floor) {
            return false;
        }
        // Rotation may have taken lines that were counted, so a later stamp ends the repeats.
        if self.repeats > 0 && stamp <= latest {
            self.repeats -= 1;
            return false;
        }
        self.repeats = 0;
        let [before, last] = self.shown;
        self.shown = match stamp.as_second() - latest.as_second() {
            ..-1 => [before, last],
            -1 => [before + 1, last],
            0 => [before, last + 1],
            1 => [last, 1],
            2.. => [0, 1],
        };
        self.span = Some((earliest.min(stamp), latest.max(stamp)));
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_shown_once_wherever_the_connection_breaks() {
        let cases = std::env::var("FUZZ_CASES").map_or(2000, |text| text.parse().unwrap());
        for seed in 0..cases {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut clock = 1_000_000;
            // Equal stamps, long gaps, and after the first line some that are out of order.
            let stamps: Vec<_> = (0..40)
                .map(|index| {
                    clock += [0, 0, 1, 300, 2500][random.usize(..5)];
                    let late = if index > 0 {
                        [0, 0, 0, 40][random.usize(..4)]
                    } else {
                        100
                    };
                    Timestamp::from_millisecond(clock - late).unwrap()
                })
                .collect();
            let (mut cursor, mut shown) = (Cursor::default(), Vec::new());
            for limit in [
                random.usize(..30),
                random.usize(..30),
                random.usize(..30),
                usize::MAX,
            ] {
                let since = cursor.resume();
                let sent = stamps
                    .iter()
                    .enumerate()
                    .filter(|(_, stamp)| Some(**stamp) >= since);
                shown.extend(
                    sent.take(limit)
                        .filter(|(_, stamp)| cursor.is_new(**stamp))
                        .map(|(index, _)| index),
                );
            }
            assert_eq!(shown, Vec::from_iter(0..40), "seed {seed}");
        }
    }

    #[test]
    fn lines_after_a_rotation_are_not_taken_for_repeats() {
        let at = |millisecond| Timestamp::from_millisecond(millisecond).unwrap();
        let mut cursor = Cursor::default();
        assert!(cursor.is_new(at(5000)) && cursor.is_new(at(5100)));
        cursor.resume();
        assert!(cursor.is_new(at(5200)));
    }
}
