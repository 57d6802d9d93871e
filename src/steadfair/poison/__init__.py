"""The poison study: is a fair model any good once labels were tampered with?"""
