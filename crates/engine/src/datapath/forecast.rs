//! The HMACs of the next requests of a batch, worked out together.
//!
//! A forecast guesses each nonce and ciphertext from counters that nothing has verified. Its tag is used only for
//! the very nonce and ciphertext that it was computed from, so a wrong guess costs time and changes nothing.

use mee_core::{Nonce, Suite};

use super::Datapath;
use crate::batch::Request;
use crate::span::Span;
use crate::{Direction, Line, Store};

/// How many requests one forecast covers: as many as a vector has lanes.
pub(crate) const FORECAST_REQUESTS: usize = 16;

/// Each of `tags` is the true tag of the guess in the same place.
#[derive(Debug, Default)]
pub(super) struct Forecast {
    guesses: [Guess; FORECAST_REQUESTS],
    tags: [u64; FORECAST_REQUESTS],
    /// For each request, the place of its guess.
    places: [Option<u8>; FORECAST_REQUESTS],
    /// That of the request in progress.
    current: Option<u8>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Guess {
    ciphertext: Line,
    nonce: Nonce,
}

impl Forecast {
    /// As [`Suite::tag`].
    #[inline(always)]
    pub(super) fn tag(&self, suite: &Suite, nonce: Nonce, ciphertext: &Line) -> u64 {
        let is_right = |place: &usize| {
            let guess = &self.guesses[*place];
            guess.nonce == nonce && guess.ciphertext == *ciphertext
        };
        match self.current.map(usize::from).filter(is_right) {
            Some(place) => self.tags[place],
            None => suite.tag(nonce, ciphertext),
        }
    }
}

impl Datapath {
    /// Comes before request `index` of a batch, which writes from `input`.
    #[inline(always)]
    pub(crate) fn look_ahead(
        &mut self,
        store: &impl Store,
        (requests, input): (&[Request], &[u8]),
        index: usize,
    ) {
        if self.lines.forecast.is_none() {
            return;
        }
        let place = index % FORECAST_REQUESTS;
        if place == 0 {
            self.forecast(store, &requests[index..], input);
        }
        if let Some(forecast) = &mut self.lines.forecast {
            forecast.current = forecast.places[place];
        }
    }

    #[inline(never)]
    fn forecast(&mut self, store: &impl Store, requests: &[Request], input: &[u8]) {
        let Some(mut forecast) = self.lines.forecast.take() else { return };
        let Forecast { guesses, tags, places, .. } = &mut *forecast;
        *places = Default::default();
        if requests.len() > 1 {
            let (mut count, mut leaf) = (0, None);
            self.tree.suite().cipher().backend().run(
                #[inline(always)]
                || {
                    for (request, place) in requests.iter().zip(places) {
                        let guess = &mut guesses[usize::from(count)];
                        *place =
                            self.guess(store, (request, input), &mut leaf, guess).map(|()| count);
                        count += u8::from(place.is_some());
                    }
                },
            );
            let mut tags = tags.iter_mut();
            self.tree.suite().tag_batch(
                &guesses[..count.into()],
                |guess| (guess.nonce, &guess.ciphertext),
                |_, tag| tags.next().into_iter().for_each(|place| *place = tag),
            );
        }
        self.lines.forecast = Some(forecast);
    }

    /// `last` is the leaf of the guess before, with its index, as that request would leave it.
    #[inline(always)]
    fn guess(
        &mut self,
        store: &impl Store,
        (request, input): (&Request, &[u8]),
        last: &mut Option<(u64, Line)>,
        guess: &mut Guess,
    ) -> Option<()> {
        let line = Span::whole_line(request.address, request.length)?.line();
        let index = line.number().checked_sub(self.lines.first.number());
        let (index, slot) = self.tree.locate(index.filter(|it| *it < self.lines.count)?);
        let leaf = match last {
            Some((known, leaf)) if *known == index => leaf,
            _ => &mut last.insert((index, self.tree.guess_leaf(store, index)?)).1,
        };
        let format = self.tree.design().counters.format();
        if request.direction == Direction::Write {
            format.advance(leaf, slot);
        }
        guess.nonce = Nonce::new(line, format.counter(leaf, slot)?);
        match request.direction {
            Direction::Read => guess.ciphertext = *store.view(line).first()?,
            Direction::Write => {
                guess.ciphertext = Line::from(*input.get(request.at..)?.first_chunk()?);
                self.tree.suite().cipher().apply_pad(guess.nonce, &mut guess.ciphertext);
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Backend, Batch, Config, Keys, LineAddr, Mac, Scheme, SecureMemory};

    #[test]
    fn honest_requests_for_lines_apart_are_guessed_right() {
        let config = Config::new(Scheme::named("hmt").unwrap(), 1 << 20);
        let (mut memory, mut batch) = (SecureMemory::new(config).unwrap(), Batch::new());
        memory.write(0, &[1; 16 << 10]).and_then(|()| memory.flush()).unwrap();
        // So that this CPU's kernels do not matter.
        memory.datapath.as_mut().unwrap().lines.forecast = Some(Box::default());
        let lines = [0, 1, 2, 70, 3, 200].map(LineAddr::from_number);
        for [written, read] in lines.as_chunks().0 {
            batch.write(written.address(), &[2; 64]);
            batch.read(read.address(), 64);
        }
        memory.execute(&batch, &mut Vec::new()).unwrap();

        let forecast = memory.datapath.as_ref().unwrap().lines.forecast.as_ref().unwrap();
        for (index, (line, guess)) in lines.into_iter().zip(forecast.guesses).enumerate() {
            assert_eq!(guess.nonce, Nonce::new(line, 2 - index as u64 % 2));
            assert_eq!(guess.ciphertext, *memory.store().get(line));
        }
    }

    #[test]
    fn a_tag_is_taken_only_for_the_very_nonce_and_ciphertext_that_were_guessed() {
        const MARK: u64 = 77;
        let keys = Keys::from_bytes([1; 16], [2; 16], [3; 64]);
        let suite = Suite::new(&keys, Mac::HmacSha256, Backend::fastest()).unwrap();
        let nonce = |line, counter: u64| Nonce::new(LineAddr::from_number(line), counter);
        let ciphertext = Line::from([7; 64]);
        let mut forecast = Forecast { current: Some(3), ..Forecast::default() };
        (forecast.guesses[3], forecast.tags[3]) = (Guess { ciphertext, nonce: nonce(1, 1) }, MARK);
        assert_eq!(forecast.tag(&suite, nonce(1, 1), &ciphertext), MARK);

        let altered = (0..64).map(|at| {
            let mut line = ciphertext;
            line.as_bytes_mut()[at] ^= 1;
            (nonce(1, 1), line)
        });
        for (nonce, line) in altered.chain([(nonce(1, 2), ciphertext), (nonce(2, 1), ciphertext)]) {
            assert_eq!(forecast.tag(&suite, nonce, &line), suite.tag(nonce, &line));
        }
    }
}
