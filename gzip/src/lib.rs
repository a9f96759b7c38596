//! Compresses and inflates whole gzip members, which is where most of an issuer's time goes. Both codecs choose their
//! vector instructions at run time. Start with [`compress`] and [`inflate_member`].

mod inflate;
#[cfg(feature = "isal")]
mod isal;
#[cfg(not(feature = "isal"))]
mod libdeflate;

use std::io;

pub use inflate::inflate_member;

/// One member, at the fastest level: it takes half the time of the usual one or less, for a tenth more bytes or so.
pub fn compress(text: &[u8]) -> io::Result<Vec<u8>> {
    #[cfg(feature = "isal")]
    return isal::compress(text);
    #[cfg(not(feature = "isal"))]
    return libdeflate::compress(text);
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    fn inflate_member(input: &[u8], most: usize) -> Option<(Vec<u8>, usize)> {
        let mut text = b"left from the last member".to_vec();
        super::inflate_member(input, most, &mut text).map(|used| (text, used))
    }

    #[test]
    fn any_bytes_come_back_through_this_codec_and_another() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for length in [0, 1, 100, 65_535, 65_536, 400_000, 3_000_000] {
            for letters in [1, 12, 256] {
                let text: Vec<_> = (0..length).map(|_| rng.u16(..letters) as u8).collect();
                let (member, mut read) = (compress(&text).unwrap(), Vec::new());
                flate2::read::GzDecoder::new(&*member).read_to_end(&mut read).unwrap();
                assert!(read == text, "{length} of {letters}");
                let twice = member.repeat(2);
                assert!(inflate_member(&twice, length) == Some((text, member.len())), "{length} of {letters}");
            }
        }
    }

    #[test]
    fn a_member_that_is_cut_short_damaged_or_too_long_is_left_to_a_streaming_reader() {
        let member = compress(&b"some text ".repeat(100)).unwrap();
        let mut damaged = member.clone();
        damaged[member.len() - 6] ^= 1;
        assert_eq!([inflate_member(&member[..member.len() - 1], 1000), inflate_member(&damaged, 1000)], [None, None]);
        assert_eq!(inflate_member(&member, 999), None);
    }
}
