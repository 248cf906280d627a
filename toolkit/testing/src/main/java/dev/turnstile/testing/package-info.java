/** Real PostgreSQL databases for tests. */
@NullMarked
package dev.turnstile.testing;

import org.jspecify.annotations.NullMarked;
