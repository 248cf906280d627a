/** Session-level locks, on carriers and seats. */
@NullMarked
package dev.turnstile.session;

import org.jspecify.annotations.NullMarked;
