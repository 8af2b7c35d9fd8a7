//! HTTP files as inputs that are parsed while they download.

use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::mpsc::sync_channel;
use std::thread;

use daybook_net::{Http, redact};

use super::Input;
use crate::{Progress, Result};

const CHUNK_BYTES: u64 = 256 << 10;

/// The maximum number of chunks buffered ahead of the reader.
const CHUNKS_AHEAD: usize = 32;

pub(crate) fn is_url(text: &str) -> bool {
    let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    matches!(scheme.as_deref(), Some("http" | "https"))
}

/// Rejects a URL that would send a password or a signature to the workers.
pub(crate) fn reject_credentials(url: &str) -> Result<()> {
    match redact(url) {
        public if public == url => Ok(()),
        public => Err(daybook_cluster::Error::Credentials(public).into()),
    }
}

/// An input that sends its request on the first read, so that no connection sits idle.
pub(crate) fn create_url_input(http: &Http, url: &str, progress: &Arc<Progress>) -> Input {
    let (request, progress) = (http.request(url), Arc::clone(progress));
    let mut input = Input::from_opener(redact(url), move || {
        let download = request.send()?;
        progress.reading.add_total(download.info().len.unwrap_or(0));
        Ok(Box::new(read_ahead(download)))
    });
    input.url = Some(url.to_owned());
    input
}

/// Reads `from` on a separate thread, so that the download continues while a block is parsed.
pub(crate) fn read_ahead(mut from: impl Read + Send + 'static) -> impl Read + Send {
    let (sender, chunks) = sync_channel(CHUNKS_AHEAD);
    thread::spawn(move || {
        loop {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
            let read = from.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk);
            let is_last = !matches!(read, Ok(1..));
            if sender.send(read.map(|_| chunk)).is_err() || is_last {
                return;
            }
        }
    });
    Chunks { chunks: chunks.into_iter(), current: Cursor::default() }
}

struct Chunks<I> {
    chunks: I,
    current: Cursor<Vec<u8>>,
}

impl<I: Iterator<Item = io::Result<Vec<u8>>>> Read for Chunks<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            self.current = Cursor::new(self.chunks.next().transpose()?.unwrap_or_default());
        }
        self.current.read(buffer)
    }
}
