"""What people who answer requests need, without Qt: the queue, the words for a request, and drafts."""
