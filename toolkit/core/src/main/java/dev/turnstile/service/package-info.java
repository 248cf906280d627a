/** The public interfaces, implemented on the engine. */
@NullMarked
package dev.turnstile.service;

import org.jspecify.annotations.NullMarked;
