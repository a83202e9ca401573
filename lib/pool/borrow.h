/* Borrowing a connection. */
#ifndef LIBPOOL_BORROW_H
#define LIBPOOL_BORROW_H

/* In a forked child, whose thread has another id. */
void borrow_forget_thread(void);

#endif
