//! Compresses with Intel's ISA-L, which also has code for arm64.

#![allow(unsafe_code)]

use std::{cell::RefCell, io, mem};

use isal_sys::igzip_lib as isal;

thread_local! {
    /// The codec's working memory, and its output.
    static BUFFERS: RefCell<(Vec<u8>, Vec<u8>)> =
        RefCell::new((vec![0; isal::ISAL_DEF_LVL1_DEFAULT as usize], Vec::new()));
}

pub(crate) fn compress(text: &[u8]) -> io::Result<Vec<u8>> {
    // Text that does not compress is stored, in blocks of 64 KiB with 5 bytes before each.
    let most = u32::try_from(text.len() + text.len() / 1000 + 1024).map_err(io::Error::other)?;
    BUFFERS.with_borrow_mut(|(work, out)| {
        out.resize(out.len().max(most as usize), 0);
        // SAFETY: the stream is a C struct of numbers and pointers, for which zeros are valid. Each pointer comes with
        // its buffer's length, and outlives the call. The codec only reads the text.
        let (code, length) = unsafe {
            let mut stream: isal::isal_zstream = mem::zeroed();
            isal::isal_deflate_stateless_init(&mut stream);
            (stream.level, stream.level_buf, stream.level_buf_size) = (1, work.as_mut_ptr(), work.len() as u32);
            (stream.next_in, stream.avail_in) = (text.as_ptr().cast_mut(), text.len() as u32);
            (stream.next_out, stream.avail_out) = (out.as_mut_ptr(), most);
            (stream.gzip_flag, stream.end_of_stream) = (isal::IGZIP_GZIP as u16, 1);
            (isal::isal_deflate_stateless(&mut stream), stream.total_out as usize)
        };
        if code == 0 { Ok(out[..length].to_vec()) } else { Err(io::Error::other(format!("ISA-L failed with {code}"))) }
    })
}
