//! From requests for byte ranges to lines.

use super::SecureMemory;
use crate::batch::Request;
use crate::datapath::{Datapath, read_plain, write_plain};
use crate::frames::{LINES_PER_PAGE, Page};
use crate::span::Span;
use crate::{
    BatchError, Bus, Direction, Error, Event, FastPath, LINE_BYTES, Line, LineAddr, Observer,
    PAGE_BYTES, Role, Store,
};

/// A batch prefetches this many requests at a time, and this many ahead.
const LOOK_AHEAD: usize = 8;
/// Requests within this much share most of their metadata.
const RUN_BYTES: u64 = 512;

/// Requests, with the bytes that they write and the room for those that they read.
struct Work<'a> {
    requests: &'a [Request],
    input: &'a [u8],
    output: &'a mut [u8],
}

impl<S: Store, O: Observer> SecureMemory<S, O> {
    pub(super) fn serve(
        &mut self,
        requests: &[Request],
        input: &[u8],
        output: &mut [u8],
    ) -> Result<(), BatchError> {
        if self.locked {
            return Err(BatchError { index: 0, error: Error::Locked });
        }
        if self.is_read_only
            && let Some(index) =
                requests.iter().position(|request| request.direction == Direction::Write)
        {
            self.serve(&requests[..index], input, output)?;
            return Err(BatchError { index, error: Error::ReadOnly });
        }
        let work = Work { requests, input, output };
        let served = if self.datapath.as_ref().is_some_and(|datapath| datapath.is_carter_wegman) {
            self.serve_all::<true>(work)
        } else {
            self.serve_all::<false>(work)
        };
        served
            .inspect_err(|failure| self.locked = !matches!(failure.error, Error::OutOfRange { .. }))
    }

    #[inline(always)]
    fn serve_all<const CARTER_WEGMAN: bool>(&mut self, work: Work<'_>) -> Result<(), BatchError> {
        self.backend.run(
            #[inline(always)]
            move || {
                let Work { requests, input, output } = work;
                for (index, request) in requests.iter().enumerate() {
                    if index % LOOK_AHEAD == 0 && self.config.fast_paths.has(FastPath::Prefetch) {
                        self.prefetch(requests.get(index + LOOK_AHEAD - 1..).unwrap_or_default());
                    }
                    self.bus.count_request();
                    let served = match self.serve_line::<CARTER_WEGMAN>(request, input, output) {
                        Some(Ok(())) => continue,
                        Some(Err(error)) => {
                            Err(Error::from_tree(error, Some(request.address), &self.layout))
                        }
                        None => self.serve_range(request, input, output),
                    };
                    served.map_err(|error| BatchError { index, error })?;
                }
                Ok(())
            },
        )
    }

    /// The same work as [`serve_range`](Self::serve_range), if the request is what nearly all are: one
    /// whole line of data.
    #[inline(always)]
    fn serve_line<const CARTER_WEGMAN: bool>(
        &mut self,
        request: &Request,
        input: &[u8],
        output: &mut [u8],
    ) -> Option<Result<(), integrity_tree::Error>> {
        let span = Span::whole_line(request.address, request.length)?;
        if !self.layout.is_data(span.address) || !self.config.fast_paths.has(FastPath::WholeLines) {
            return None;
        }
        let bus = &mut self.bus;
        let datapath = self.datapath.as_deref_mut();
        Some(match request.direction {
            Direction::Read => {
                let line = output.get_mut(request.at..)?.first_chunk_mut::<LINE_BYTES>()?;
                read::<CARTER_WEGMAN>(datapath, bus, span, line)
            }
            Direction::Write => {
                let line = input.get(request.at..)?.first_chunk::<LINE_BYTES>()?;
                write::<CARTER_WEGMAN>(datapath, bus, span, line)
            }
        })
    }

    #[inline(never)]
    fn serve_range(
        &mut self,
        request: &Request,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<(), Error> {
        let Request { direction, address, length, .. } = *request;
        let room = if direction == Direction::Read { output.len() } else { input.len() };
        if !self.serves(address, length) || request.buffer().end > room {
            let (first, last) = self.layout.data().into_inner();
            return Err(Error::OutOfRange { address, length, first, last });
        }
        if length < PAGE_BYTES as usize
            || !self.datapath.as_ref().is_some_and(|datapath| datapath.serves_pages(&self.bus))
        {
            return self.serve_lines(request, input, output);
        }
        self.backend.run(
            #[inline(always)]
            || {
                let mut piece = Request { length: 0, ..*request };
                let mut page = [Line::ZERO; LINES_PER_PAGE];
                while piece.buffer().end < request.buffer().end {
                    piece.address += piece.length as u64;
                    piece.at = piece.buffer().end;
                    let to_boundary = (PAGE_BYTES - piece.address % PAGE_BYTES) as usize;
                    piece.length = to_boundary.min(request.buffer().end - piece.at);
                    if !self.serve_page(&piece, input, output, &mut page)? {
                        self.serve_lines(&piece, input, output)?;
                    }
                }
                Ok(())
            },
        )
    }

    /// Says whether `request` was one page that could be served at once.
    #[inline(always)]
    fn serve_page(
        &mut self,
        request: &Request,
        input: &[u8],
        output: &mut [u8],
        page: &mut Page,
    ) -> Result<bool, Error> {
        let is_page = request.length == PAGE_BYTES as usize && self.layout.is_data(request.address);
        let Some(datapath) = self.datapath.as_deref_mut().filter(|_| is_page) else {
            return Ok(false);
        };
        let first = LineAddr::containing(request.address);
        let served = match request.direction {
            Direction::Read => datapath.read_page(&mut self.bus, first, page),
            Direction::Write => {
                bytemuck::cast_slice_mut(page).copy_from_slice(&input[request.buffer()]);
                datapath.write_page(&mut self.bus, first, page)
            }
        };
        if matches!((&served, request.direction), (Ok(true), Direction::Read)) {
            output[request.buffer()].copy_from_slice(bytemuck::cast_slice(page));
        }
        served.map_err(|error| {
            let address = match error {
                integrity_tree::Error::Mismatch { role: Role::Data, line, .. } => line.address(),
                _ => request.address,
            };
            Error::from_tree(error, Some(address), &self.layout)
        })
    }

    #[inline(never)]
    fn serve_lines(
        &mut self,
        request: &Request,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<(), Error> {
        self.backend.run(
            #[inline(always)]
            || {
                for span in Span::split(request.address, request.buffer()) {
                    let is_data = self.layout.is_data(span.address);
                    let datapath = self.datapath.as_deref_mut().filter(|_| is_data);
                    match request.direction {
                        Direction::Read => read::<false>(datapath, &mut self.bus, span, output),
                        Direction::Write => write::<false>(datapath, &mut self.bus, span, input),
                    }
                    .map_err(|error| Error::from_tree(error, Some(span.address), &self.layout))?;
                }
                Ok(())
            },
        )
    }

    #[inline(always)]
    pub(super) fn serves(&self, address: u64, length: usize) -> bool {
        self.layout.holds(address, length)
            || self.config.pass_through && self.layout.avoids_metadata(address, length)
    }

    /// Hints at the group of requests that follows the first of `requests`. Hints that come together
    /// let the host walk its page tables for several at once.
    #[inline(always)]
    fn prefetch(&self, requests: &[Request]) {
        let group = &requests[..requests.len().min(LOOK_AHEAD + 1)];
        if let [first, .., last] = group {
            let is_run = last.address.wrapping_sub(first.address) <= RUN_BYTES;
            let (alike, apart) = group[1..].split_at(if is_run { group.len() - 2 } else { 0 });
            for request in alike {
                self.bus.store().prefetch(LineAddr::containing(request.address));
            }
            self.prefetch_each(apart);
        }
    }

    #[inline(never)]
    fn prefetch_each(&self, requests: &[Request]) {
        for request in requests {
            let line = LineAddr::containing(request.address);
            self.bus.store().prefetch(line);
            if let Some(datapath) = &self.datapath
                && self.layout.is_data(request.address)
            {
                datapath.prefetch(self.bus.store(), line);
            }
        }
    }
}

#[inline(always)]
fn read<const CARTER_WEGMAN: bool>(
    datapath: Option<&mut Datapath>,
    bus: &mut Bus<impl Store, impl Observer>,
    span: Span,
    output: &mut [u8],
) -> Result<(), integrity_tree::Error> {
    bus.emit(Event::Request { direction: Direction::Read, line: span.line() });
    match datapath {
        Some(datapath) => datapath.read::<CARTER_WEGMAN>(bus, span, output),
        None => read_plain(bus, span, output),
    }
}

#[inline(always)]
fn write<const CARTER_WEGMAN: bool>(
    datapath: Option<&mut Datapath>,
    bus: &mut Bus<impl Store, impl Observer>,
    span: Span,
    input: &[u8],
) -> Result<(), integrity_tree::Error> {
    bus.emit(Event::Request { direction: Direction::Write, line: span.line() });
    match datapath {
        Some(datapath) => datapath.write::<CARTER_WEGMAN>(bus, span, input),
        None => write_plain(bus, span, input),
    }
}
