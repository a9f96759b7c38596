//! Inflates with libdeflate, which is twice as fast as a streaming codec because it has the whole member at hand.

#![allow(unsafe_code)]

use libdeflate_sys as sys;

/// Makes `text` that of the member that `input` starts with, and gives that member's length. None, with no text, unless
/// it is whole and sound, and has at most `most` bytes of text.
///
/// libdeflater's own call does not tell where the member ends, so it would lose those that follow.
pub fn inflate_member(input: &[u8], most: usize, text: &mut Vec<u8>) -> Option<usize> {
    let (mut used, mut length) = (0, 0);
    text.clear();
    text.reserve_exact(most);
    // SAFETY: the codec is checked for null and freed once. Each pointer comes with its buffer's length, and after a
    // success the first `length` bytes of the text have been written.
    unsafe {
        let codec = std::ptr::NonNull::new(sys::libdeflate_alloc_decompressor())?.as_ptr();
        let (from, to) = (input.as_ptr().cast(), text.as_mut_ptr().cast());
        let result = sys::libdeflate_gzip_decompress_ex(codec, from, input.len(), to, most, &mut used, &mut length);
        sys::libdeflate_free_decompressor(codec);
        (result == sys::libdeflate_result_LIBDEFLATE_SUCCESS).then(|| text.set_len(length))?;
    }
    Some(used)
}
