include admin/poolctl/local.mk
