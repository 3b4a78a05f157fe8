//! Asks each question once, however many builds ask it at the same moment.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use tokio::sync::OnceCell;

use crate::mutex::lock;

pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn clear(&self) {
        lock(&self.0).clear();
    }

    pub async fn get(&self, question: K, answer: impl Future<Output = V>) -> V {
        let cell = lock(&self.0).entry(question).or_default().clone();
        cell.get_or_init(|| answer).await.clone()
    }
}
